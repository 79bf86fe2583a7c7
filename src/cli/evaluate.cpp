#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "cli/command.hpp"
#include "cli/comparison.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/example_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/callbacks.hpp"
#include "levin/error.hpp"
#include "levin/tasks/pretraining.hpp"

namespace levin::cli {
namespace {

struct Request {
  Corpus input;
  std::string against;
  tasks::GlueTask task;
  tasks::TableFormat format;
  std::filesystem::path cache;
  tasks::PretrainOptions masking;

  // Such input is refused for a model without a classifier, rather than scored as running text.
  bool is_surely_a_table() const {
    const auto is_table = [](const std::string& path) {
      return path.ends_with(".csv") || path.ends_with(".tsv");
    };
    return !task.name.empty() || format.text_columns.size() > 1 || !format.label_column.empty() ||
           !format.label_columns.empty() ||
           (format.text_columns.empty() && std::ranges::any_of(input.paths, is_table));
  }
};

void print(const Flags& flags, const tasks::Evaluation& evaluation, const RunInfo& info) {
  warn_of_all(evaluation.warnings);
  if (flags.json()) {
    JsonValue result = to_json({.info = info, .metrics = evaluation.metrics});
    result.add("examples", evaluation.examples)
        .add("truncated", evaluation.truncated)
        .add("skipped", evaluation.skipped)
        .add("seen", evaluation.seen)
        .add("held_out", evaluation.held_out);
    add_estimate(result, evaluation);
    add_classes(result, evaluation);
    return print_json(result);
  }
  print_out("{}, {} truncated\n",
            counted(evaluation.examples, evaluation.held_out ? "example" : "training example"),
            evaluation.truncated);
  for (const auto& [name, value] : evaluation.metrics) print_out("  {:<20} {:.4g}\n", name, value);
  print_classes(evaluation);
  if (!evaluation.estimate) return;
  const auto& [metric, value, low, high] = *evaluation.estimate;
  print_out("The {} to expect on new rows is {:.3f} (95% interval: {:.3f} to {:.3f}).\n", metric, value, low,
            high);
}

int on_corpus(const Flags& flags, const Request& request, const models::SavedModel& model,
              const tasks::InferenceOptions& options) {
  const int default_length = std::min(tasks::ExampleOptions().sequence_length, model.config.max_positions);
  tasks::PretrainOptions masking = request.masking;
  // The modern recipe teaches a model to answer only at a mask.
  if (!masking.always_mask) masking.always_mask = model.config.model_type == "modernbert";
  const tasks::ExampleOptions examples =
      examples_from(masking, options.sequence_length > 0 ? options.sequence_length : default_length);
  const TrainerOptions trainer{.batch_size = options.batch_size,
                               .accelerator = options.run.accelerator,
                               .precision = options.run.precision,
                               .callbacks = {show_progress(std::cerr), keep_warnings()}};
  const Result result = tasks::evaluate_corpus(model, request.input, examples, trainer, request.cache);
  print(flags, {.metrics = result.metrics, .examples = result.examples}, result.info);
  return exit_status(result);
}

int run(Flags& flags) {
  Request request;
  InferenceFlags inference(flags);
  flags
      .add("--input", request.input.paths,
           "labelled files for a fine-tuned model; text, stores or TFRecords for a pretrained model")
      .placeholder("PATH")
      .alias("--input_files");
  flags.add("--against", request.against, "another model, to compare with on the same rows")
      .shown_default("none")
      .placeholder("M")
      .excludes("--task");
  flags.add("--task", request.task.name, "a GLUE task: cola, sst2, mrpc, stsb, qqp, mnli, qnli, rte or wnli")
      .placeholder("NAME")
      .member("glue.name")
      .alias("--task_name");
  flags.add("--data", request.task.folder, "the folder with its files, or with the folders of several tasks")
      .placeholder("DIR");
  inference.add_call_flags({"--abstain", "--threshold", "--allow-no-answer"});
  add_table_flags(flags, request.format);
  add_label_flags(flags, request.format);
  add_corpus_flags(flags, request.input);
  flags.add("--cache-dir", request.cache, "where to keep the token store of a text")
      .shown_default("not kept")
      .placeholder("DIR")
      .writes()
      .member("cache");
  add_example_flags(flags, request.masking);
  inference.parse();
  if (request.task.name.empty() == request.input.paths.empty()) {
    throw InputError("give either --input, or --task and --data for a GLUE task");
  }
  request.format.encoding = request.input.encoding;
  request.format.skip_bad_rows = request.format.skip_bad_rows || request.input.skip_bad_lines;
  request.task.skip_bad_rows = request.format.skip_bad_rows;

  const std::vector<std::filesystem::path> tables(request.input.paths.begin(), request.input.paths.end());
  if (flags.given("--against")) {
    compare_models(flags, inference, request.against, tables, request.format);
    return 0;
  }
  const tasks::LoadedModel model = inference.load(models::ModelUse::evaluation);
  for (const char* flag : {"--abstain", "--threshold", "--none-label"}) {
    if (flags.given(flag) && (model.task() != "classification" || !request.task.name.empty()))
      throw InputError(fmt::format("{} is for a table, and a model that gives one of several classes", flag));
  }
  if (!tasks::Pipeline::accepts(model.saved()) && !request.is_surely_a_table()) {
    if (!request.format.text_columns.empty()) request.input.text_column = request.format.text_columns.front();
    request.input.sheet = request.format.sheet;
    request.input.header = request.format.header;
    request.input.skip_bad_lines = request.format.skip_bad_rows;
    return on_corpus(flags, request, model.saved(), inference.options());
  }
  if (!request.task.name.empty()) {
    const tasks::Classifier classifier(model.saved(), inference.options());
    announce(classifier.info());
    print(flags, tasks::evaluate(classifier, request.task), classifier.info());
    return 0;
  }
  const tasks::Pipeline& pipeline = model.pipeline();
  announce(pipeline.info());
  print(flags, pipeline.evaluate(tables, request.format, inference.call()), pipeline.info());
  return 0;
}

}  // namespace

Command evaluate_command() {
  return {"evaluate", "measure a model on a table, a GLUE task or a corpus",
          "levin evaluate --model runs/reviews --input test.csv\n"
          "levin evaluate --model runs/reviews --against runs/last-week --input test.csv\n"
          "levin evaluate --model runs/cola --task cola --data glue",
          run};
}

}  // namespace levin::cli
