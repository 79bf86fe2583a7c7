#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// A fine-tuned model at work, for whichever task it was trained.
class Pipeline {
 public:
  /// Whether the model has the head of some task.
  static bool accepts(const models::SavedModel& model);

  /// That task, as `FinetuneOptions::task` names it; or nothing.
  static std::string task_of(const models::SavedModel& model);

  /// Throws `InputError` if it has none.
  static std::unique_ptr<Pipeline> open(const models::SavedModel& model,
                                        const InferenceOptions& options = {});

  virtual ~Pipeline() = default;

  virtual const RunInfo& info() const = 0;

  virtual Evaluation evaluate(std::span<const std::filesystem::path> tables,
                              const TableFormat& format) const = 0;

  /// Streams a line of JSON for each row to `sink`, a batch at a time.
  virtual void predict(const std::filesystem::path& table,
                       const std::function<void(std::string_view lines)>& sink, const TableFormat& format,
                       const PredictionLayout& layout) const = 0;

  /// The same for texts in memory. `top` is that of a `PredictionLayout`.
  virtual void predict_texts(std::span<const Text> texts,
                             const std::function<void(std::string_view lines)>& sink, int top) const = 0;

  /// Writes the rows as CSV, with their answers. It throws `InputError` for a task whose answers fit no cell.
  virtual void write_predictions(const std::filesystem::path& table, const std::filesystem::path& output,
                                 const TableFormat& format, const PredictionLayout& layout) const;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
