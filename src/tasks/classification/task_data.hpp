#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/classification/glue.hpp"
#include "tasks/driver/task.hpp"
#include "tasks/heads/sequence_model.hpp"

namespace levin::tasks {

using LabelledTexts = std::vector<LabelledText>;

/// What a model is fine-tuned on.
struct TaskData {
  models::HeadInfo head;
  LabelledTexts train;
  LabelledTexts validation;
  LabelledTexts mismatched;  ///< MNLI's second development set.
  Monitor monitor;
  TargetScale scale;
  std::int64_t skipped_rows = 0;
  std::vector<std::string> notes;  ///< For the user.
  std::vector<std::string> warnings;

  bool is_regression() const { return head.labels.size() == 1; }
  bool has_pairs() const { return head.text_columns.size() == 2; }
  int outputs() const { return static_cast<int>(head.labels.size()); }
  std::int64_t rows() const { return std::ssize(train) + std::ssize(validation); }

  /// The training rows of each class.
  std::vector<std::int64_t> class_sizes() const;
};

TaskData read_glue(const Glue& glue);

/// With an empty `validation`, that part is left for `hold_out` to fill.
TaskData read_tables(const std::filesystem::path& train, const std::filesystem::path& validation,
                     const TableFormat& format, bool regression);

/// Moves `fraction` of each class, or of each tenth of the sorted targets, from training to validation. Texts
/// that are the same to `tokenizer` stay together. The choice depends only on the texts and their targets.
void hold_out(TaskData& data, double fraction, const Tokenizer& tokenizer);

/// Examples for `SequenceModel`. It refers to `texts`, which must outlive it.
class TextDataset final : public TaskDataset {
 public:
  TextDataset(const LabelledTexts& texts, Tokenizer tokenizer, int sequence_length, bool regression);

  std::int64_t size() const override { return std::ssize(*texts_); }
  Example get(std::int64_t index, const Pass& pass) const override;
  std::uint64_t fingerprint() const override { return fingerprint_; }

  std::int64_t truncated() const override { return truncated_; }

 private:
  const LabelledTexts* texts_;
  Tokenizer tokenizer_;
  int sequence_length_;
  bool regression_;
  std::uint64_t fingerprint_ = 0;
  std::int64_t truncated_ = 0;
};

}  // namespace levin::tasks
