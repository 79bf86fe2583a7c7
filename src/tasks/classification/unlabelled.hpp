#pragma once

#include <memory>
#include <vector>

#include "tasks/classification/class_table.hpp"

/// What the tasks share that have classes by name, or texts without labels.
namespace levin::tasks {

/// For `options` with `labels`, `labels_file` or `unlabelled`: the one without `train`, and the one with it.
std::unique_ptr<Task> create_task_from_names(const FinetuneOptions& options);
std::unique_ptr<Task> create_task_with_unlabelled(const FinetuneOptions& options);

/// Those of `labels` or `labels_file`, which may be none.
ClassNames class_names_in(const FinetuneOptions& options);

/// The different texts of `files`, or a sample of them if there are very many, in an order that does not
/// depend on theirs. Blank texts and copies of the `labelled` ones are left out, and no label is read.
/// The columns are those of `reading.head`. If that has none, it gets those of the first file.
std::vector<LabelledText> read_unlabelled(std::span<const std::filesystem::path> files, TableFormat format,
                                          LabelledTexts labelled, Reading& reading);

/// Records both, so that a resume with other names or texts is refused.
void fix_inputs(RunSettings& settings, const ClassNames& classes, LabelledTexts unlabelled);

/// What a head on the mean reads of each row.
std::vector<Array> features_of(LabelledTexts rows, const models::SavedModel& encoder,
                               const TrainingOptions& training);

}  // namespace levin::tasks
