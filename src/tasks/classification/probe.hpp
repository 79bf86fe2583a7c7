#pragma once

#include <optional>
#include <vector>

#include "levin/tasks/training.hpp"
#include "tasks/classification/calibration.hpp"
#include "tasks/classification/class_table.hpp"
#include "tasks/heads/linear_probe.hpp"

namespace levin::tasks {

/// A linear probe: the head that suits a table while the encoder is frozen. Tuning starts from it, since a
/// head that starts at random never catches up where there are many classes.
///
/// The rows are encoded once, when they are first needed. All workers must make the same calls.
class Probe {
 public:
  /// `training` gives the hardware, and how progress is shown.
  Probe(models::SavedModel start, const TaskData& data, TrainingOptions training);

  LinearHead head_for_training_rows();
  LinearHead head_for_all_rows();

  /// Each row's logits from a probe on the other folds.
  std::vector<HeldOutLogits> cross_validate();
  /// The held-out rows' logits, from the head for the training rows.
  std::vector<HeldOutLogits> validate();

 private:
  struct Rows {
    std::vector<Array> features;
    std::vector<double> targets;
  };

  Rows encode(LabelledTexts texts) const;
  const Rows& validation_rows();
  const Rows& training_rows();
  Rows all_rows();
  LinearHead fit(const Rows& rows) const;

  models::SavedModel start_;
  TaskData data_;
  TrainingOptions training_;
  std::optional<Rows> train_;
  std::optional<Rows> validation_;
  std::optional<LinearHead> training_head_;
};

}  // namespace levin::tasks
