#pragma once

#include <span>
#include <vector>

#include "tasks/driver/row_task.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/tables/fields.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {

using LabelledTexts = std::span<const LabelledText>;

inline Text input_of(const LabelledText& row) { return row.text; }

/// A table of texts with a class or an amount each. Its classes are those of `source.trained`, if that has
/// any.
std::vector<LabelledText> read_class_table(const Source& source, bool is_regression, Reading& reading);

/// The same for rows that are open already, and whose classes have known `names`.
std::vector<LabelledText> read_labelled(TextRows& rows, const std::vector<std::string>& names,
                                        Reading& reading);

/// The label of the rows that belong to none of the `trained` classes. It may be empty.
std::string none_label_of(const TableFormat& format, const models::HeadInfo& trained);

TargetScale scale_of(LabelledTexts rows);

/// Examples for `SequenceModel`. They refer to `rows`, and can share a batch with those of any other of
/// `all`.
std::unique_ptr<TaskDataset> examples_of(LabelledTexts rows, LabelledTexts all,
                                         const models::SavedModel& start);

/// A view of the rows that a classifier is fine-tuned on.
struct TaskData {
  const models::HeadInfo& head;
  LabelledTexts train;
  LabelledTexts validation;
  TargetScale scale;

  bool is_regression() const { return head.labels.size() == 1; }
  /// Whether each row has two texts to compare. A subject and its body are one text in two parts.
  bool has_pairs() const { return head.text_columns.size() == 2 && !are_fields(head.text_columns); }
  int outputs() const { return static_cast<int>(head.labels.size()); }
  std::int64_t rows() const { return std::ssize(train) + std::ssize(validation); }

  /// The training rows of each class.
  std::vector<std::int64_t> class_sizes() const;
};

}  // namespace levin::tasks
