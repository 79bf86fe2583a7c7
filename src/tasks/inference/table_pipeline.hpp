#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "core/fail.hpp"
#include "formats/table_writer.hpp"
#include "tasks/inference/jobs.hpp"
#include "tasks/inference/seen_rows.hpp"
#include "tasks/tables/reading.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {

/// A job's answers as the cells of a table.
struct AnswerLayout {
  std::vector<formats::OutputColumn> columns;
  std::function<formats::Cells(const JsonValue& answer)> cells_of;
  int top = 0;  ///< For the answers that `cells_of` is given.
};

/// What all jobs do with tables: each row gets its answer, beside the columns that are passed on.
class TablePipeline : public Pipeline {
 public:
  void predict(const std::filesystem::path& table, const LineSink& sink, const TableFormat& format,
               const CallOptions& call) const override;
  void write_predictions(const std::filesystem::path& table, const std::filesystem::path& output,
                         const TableFormat& format, const CallOptions& call) const override;

 protected:
  /// Opens the table for `use`. Unless it is overridden, the columns are those that the model was trained on.
  virtual void with_rows(const std::filesystem::path& table, const TableFormat& format,
                         const std::function<void(TextRows&)>& use) const;

  /// Nothing, if the answers fit no cells.
  virtual std::optional<AnswerLayout> answer_layout(const CallOptions& /*call*/) const {
    return std::nullopt;
  }

  /// Reads all the files by a task's reader, as training does. `evaluate` gives the figures of those rows
  /// that the model has not trained on. It knows a row by `input_of(row)`.
  template <class Read, class Evaluate>
  Evaluation evaluate_files(std::span<const std::filesystem::path> files, const TableFormat& format,
                            const models::HeadInfo& trained, const Read& read,
                            const Evaluate& evaluate) const {
    std::invoke_result_t<Read, Source, Reading&> rows;
    std::int64_t skipped = 0;
    for (const std::filesystem::path& file : tables_to_score(files, false, model().options())) {
      Reading reading;
      std::ranges::move(
          read({.path = file, .format = format, .trained = trained, .split = formats::DataSplit::test},
               reading),
          std::back_inserter(rows));
      say(model().options(), reading.notes);
      warn(model().options(), reading.warnings);
      skipped += reading.skipped_rows;
    }
    if (rows.empty()) refuse("there are no rows to evaluate");
    const SeenRows seen = SeenRows::of_model_in(model().options().run_folder);
    const auto is_seen = [&](const auto& row) { return seen.contains(input_of(row)); };
    const std::int64_t seen_rows = std::ranges::count_if(rows, is_seen);
    const bool has_others = seen_rows < std::ssize(rows);
    if (has_others) std::erase_if(rows, is_seen);
    Evaluation evaluation = evaluate(rows);
    count_seen(evaluation, seen_rows, has_others);
    evaluation.skipped = skipped;
    return evaluation;
  }
};

/// The pipeline of a `Classifier` or its like.
template <class SomeModel>
class PipelineOf : public TablePipeline {
 public:
  explicit PipelineOf(SomeModel model) : model_(std::move(model)) {}
  PipelineOf(const models::SavedModel& model, const InferenceOptions& options) : model_(model, options) {}

  const SomeModel& model() const final { return model_; }

 private:
  SomeModel model_;
};

/// For a job that has nothing to rank. `what_it_does` is such as "finds entities".
inline void expect_no_top(const CallOptions& call, const char* what_it_does) {
  if (call.top != 0) refuse("`top` ranks classes, and this model {}", what_it_does);
}

/// For `Pipeline::compute`: each of a typed model's answers as `to_json` has it.
template <class Answer, class ToJson>
std::vector<JobAnswer> job_answers(const std::vector<Answer>& typed, const ToJson& to_json) {
  std::vector<JobAnswer> answers;
  answers.reserve(typed.size());
  for (const Answer& answer : typed) answers.push_back({to_json(answer), was_truncated(answer)});
  return answers;
}

/// For `JobKind::open`.
template <class SomePipeline>
std::unique_ptr<Pipeline> open_pipeline(const models::SavedModel& model, const InferenceOptions& options) {
  return std::make_unique<SomePipeline>(model, options);
}

}  // namespace levin::tasks
