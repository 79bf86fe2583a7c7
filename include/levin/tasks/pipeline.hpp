#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "levin/json.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// What a model reads of a row's `text_columns`. One is a text, and two are a pair. More are trimmed, and
/// those that are not blank are joined by line breaks.
Text text_of_fields(std::span<const std::string> fields);

/// What a job gives for one text.
struct JobAnswer {
  JsonValue value;  ///< An object, which is a line of `levin predict`.
  bool truncated = false;
};

/// A model at one job, such as tagging. Threads may share one.
class Pipeline {
 public:
  using LineSink = std::function<void(std::string_view lines)>;

  /// Whether the model was fine-tuned for some job.
  static bool accepts(const models::SavedModel& model);

  /// Without a name, the job is that one. Throws `InputError` if the model cannot do it.
  static std::unique_ptr<Pipeline> open(const models::SavedModel& model, const InferenceOptions& options = {},
                                        const std::string& job = {});

  virtual ~Pipeline() = default;

  virtual const TextModel& model() const = 0;
  const RunInfo& info() const { return model().info(); }

  /// 1 if it takes single texts, 2 if it takes pairs, and 0 if it may take either.
  virtual std::size_t texts_in_a_row() const;

  /// Also true for a pair such as a subject and a body. A single text is then the body, with a blank subject.
  bool takes_single_texts() const;

  /// Throws `InputError` for options that the job cannot follow, even if there is no text.
  std::vector<JobAnswer> answer(std::span<const Text> texts, const CallOptions& call = {}) const;

  /// Streams those answers to `sink` as JSON Lines, a batch at a time, and then warns of what the model did
  /// not see.
  void predict_texts(std::span<const Text> texts, const LineSink& sink, const CallOptions& call) const;

  /// The same for the rows of a table. It does not wait for more input to fill a batch. A `.txt` file or
  /// standard input ("-") may hold one text a line.
  virtual void predict(const std::filesystem::path& table, const LineSink& sink, const TableFormat& format,
                       const CallOptions& call) const = 0;

  /// Writes the rows with their answers: as Parquet or a workbook if `output` ends in .parquet or .xlsx, and
  /// else as CSV. It throws `InputError` for a job whose answers fit no cell.
  virtual void write_predictions(const std::filesystem::path& table, const std::filesystem::path& output,
                                 const TableFormat& format, const CallOptions& call) const = 0;

  Evaluation evaluate(std::span<const std::filesystem::path> tables, const TableFormat& format = {},
                      const CallOptions& call = {}) const {
    return score(tables, format, call);
  }

 private:
  virtual std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const = 0;

  /// Whether `compute` follows `abstain` and `threshold`, and whether it follows `explain`.
  virtual bool can_abstain() const { return false; }
  virtual bool can_explain() const { return false; }

  /// Unless it is overridden, the job has no labelled files.
  virtual Evaluation score(std::span<const std::filesystem::path> tables, const TableFormat& format,
                           const CallOptions& call) const;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
