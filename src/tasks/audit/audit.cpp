// `audit` reads its table and chooses its encoder through the task, so both are as in `finetune`.

#include "levin/tasks/audit.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "models/mean_head.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/audit/suspects.hpp"
#include "tasks/driver/recorded_name.hpp"
#include "tasks/driver/resolve_encoder.hpp"
#include "tasks/inference/text_watch.hpp"
#include "tasks/tables/reading.hpp"
#include "tasks/tables/rows.hpp"
#include "text/tokenizer_files.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kOneLabel = "classification";
constexpr const char* kSeveralLabels = "multi-label";

FinetuneOptions as_finetuning(const AuditOptions& options) {
  const InferenceOptions& inference = options.inference;
  const bool has_lists = !options.format.label_columns.empty() || !options.format.label_separator.empty();
  return {.model = options.model,
          .train = options.input,
          .format = options.format,
          .training = {.trainer = {.accelerator = inference.run.accelerator},
                       .on_message = inference.on_message,
                       .download = options.download,
                       .stop = inference.stop,
                       .progress = inference.progress,
                       .on_warning = inference.on_warning},
          .task = options.task.empty() && has_lists ? kSeveralLabels : options.task};
}

// The task refers to `options`.
std::unique_ptr<Task> read_task(FinetuneOptions& options, RunSettings& settings) {
  const JobKind& kind = task_named(options.task);
  std::unique_ptr<Task> task = kind.create_task(options);
  try {
    task->read_data(settings);
  } catch (const InputError&) {
    if (!options.task.empty() || other_task_for(options, kind) != kSeveralLabels) throw;
    options.task = kSeveralLabels;
    return read_task(options, settings);
  }
  return task;
}

std::vector<AuditRow> read_validation(const AuditOptions& options, const models::HeadInfo& head) {
  // One sheet cannot be both tables, so the name of the other must tell that it is for validation.
  std::error_code absent;
  const bool is_one_file = std::filesystem::equivalent(options.input, options.validation, absent);
  const TableFormat format{.text_columns = options.format.text_columns,
                           .header = options.format.header,
                           .encoding = options.format.encoding,
                           .sheet = is_one_file ? "" : options.format.sheet};
  formats::TableOptions table = table_options(format, head, RowUse::unlabelled, form_to_answer(format));
  table.split = formats::DataSplit::validation;
  TextRows file(options.validation, table, [&](const formats::TableReader& reader) {
    return choose_columns(reader, format, head, RowUse::unlabelled);
  });
  say(options.inference, file.notes());
  std::vector<AuditRow> rows;
  while (const auto row = file.next()) {
    expect_room(file.table(), rows.size());
    rows.push_back({.text = file.text_of(*row), .line = row->line, .row = std::ssize(rows)});
  }
  warn(options.inference, file.warnings());
  return rows;
}

// A tuned encoder has learnt its rows' labels, the wrong ones too.
void expect_unseen(const AuditTable& table, const models::SavedModel& model, const AuditOptions& options) {
  if (model.head.sequence_length == 0) return;  // Only `finetune` saves a length.
  const SeenRows seen = SeenRows::of_model_in(options.model);
  const auto count =
      std::ranges::count_if(table.rows, [&](const AuditRow& row) { return seen.contains(row.text); });
  if (count > 0) {
    refuse(
        "the model has trained on {} of these rows, and would repeat their labels; leave `model` out, or "
        "name "
        "an encoder that has not seen them",
        count);
  }
  if (!seen.is_whole()) {
    warn(options.inference, {"the model was fine-tuned on rows that are not known. If it has seen these, it "
                             "repeats their labels"});
  }
}

}  // namespace

Audit audit(const AuditOptions& options) {
  if (options.input.empty()) refuse("give a labelled table as `input`");
  if (!options.task.empty() && options.task != kOneLabel && options.task != kSeveralLabels)
    refuse("an audit's `task` is {} or {}, not \"{}\"", kOneLabel, kSeveralLabels, options.task);
  FinetuneOptions finetuning = as_finetuning(options);
  RunSettings settings(finetuning.training, "levin audit");
  const std::unique_ptr<Task> task = read_task(finetuning, settings);
  AuditTable table = task->audit_table(SIZE_MAX).value();
  if (!options.validation.empty()) table.validation = read_validation(options, table.head);

  const std::string name = resolve_encoder(*task, finetuning, settings).model;
  AuditEncoder encoder{models::SavedModel::map(
                           models::find_model(name, settings.download_options(), models::ModelUse::encoder)),
                       options.inference};
  expect_unseen(table, encoder.model, options);
  remove_mean_head(encoder.model);
  const std::string prompt = task->classifies_single_texts() ? models::undeclared_prompt(encoder.model) : "";
  if (!prompt.empty()) encoder.model.tokenizer = text::with_prefix(encoder.model.tokenizer, prompt);

  Audit result = find_suspects(table, encoder);
  result.skipped = task->skipped_rows();
  result.model = is_present(name) ? recorded_name(name) : name;
  result.sources = {options.input};
  if (!options.validation.empty()) result.sources.push_back(options.validation);
  return result;
}

}  // namespace levin::tasks
