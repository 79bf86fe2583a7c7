#pragma once

#include <memory>
#include <vector>

#include "core/fail.hpp"
#include "levin/tasks/pipeline.hpp"
#include "tasks/driver/task.hpp"
#include "tasks/inference/text_watch.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {

/// A model whose evaluation reads its files whole, as training does.
template <class TextModel>
class RowPipeline : public Pipeline {
 public:
  explicit RowPipeline(TextModel model) : model_(std::move(model)) {}
  RowPipeline(const models::SavedModel& model, const InferenceOptions& options) : model_(model, options) {}

  const RunInfo& info() const final { return model_.info(); }

 protected:
  const TextModel& model() const { return model_; }

  /// `read` is a task's reader, and `score` gives the `Evaluation` of all the rows.
  template <class Read, class Score>
  Evaluation evaluate_files(std::span<const std::filesystem::path> files, const TableFormat& format,
                            const models::HeadInfo& trained, const Read& read, const Score& score) const {
    std::invoke_result_t<Read, Source, Reading&> rows;
    std::int64_t skipped = 0;
    for (const std::filesystem::path& file : files) {
      Reading reading;
      std::ranges::move(read({file, format, trained}, reading), std::back_inserter(rows));
      say(model_.options(), reading.notes);
      warn(model_.options(), reading.warnings);
      skipped += reading.skipped_rows;
    }
    if (rows.empty()) refuse("there are no rows to evaluate");
    Evaluation evaluation = score(rows);
    evaluation.skipped = skipped;
    return evaluation;
  }

 private:
  TextModel model_;
};

/// For `TaskKind`.
template <class SomeTask>
std::unique_ptr<Task> create_task(const FinetuneOptions& options) {
  return std::make_unique<SomeTask>(options);
}

template <class SomePipeline>
std::unique_ptr<Pipeline> open_pipeline(const models::SavedModel& model, const InferenceOptions& options) {
  return std::make_unique<SomePipeline>(model, options);
}

}  // namespace levin::tasks
