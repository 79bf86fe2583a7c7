#pragma once

#include <optional>
#include <vector>

#include "levin/tasks/training.hpp"
#include "tasks/classification/calibration.hpp"
#include "tasks/classification/class_table.hpp"
#include "tasks/classification/folds.hpp"
#include "tasks/heads/linear_probe.hpp"

namespace levin::tasks {

/// A linear probe: the head that suits a table while the encoder is frozen. Tuning starts from it, since a
/// head that starts at random never catches up where there are many classes.
///
/// The rows are encoded once, when they are first needed. All workers must make the same calls.
class Probe {
 public:
  /// `examples` has one for each row of `data`, and `names` are as `fit_linear_head` takes them. `training`
  /// gives the hardware, and how progress is shown.
  Probe(RunExamples examples, const TaskData& data, std::optional<Array> names, TrainingOptions training);

  LinearHead head_for_training_rows();
  LinearHead head_for_all_rows();

  /// A row's logits from a head that was fitted without it.
  struct Judged {
    std::size_t row = 0;
    HeldOutLogits result;
    bool knows_class = true;  ///< Whether that head had any row of its class.
  };

  /// The folds count the training rows and then the held-out rows, of which there must be few.
  std::vector<Judged> cross_validate(std::span<const Fold> folds);

  /// The logits of the training rows or the held-out rows, from the head for the training rows.
  std::vector<HeldOutLogits> logits(Split split);

  const KnownFeatures& known_features() const { return known_features_; }

 private:
  struct Rows {
    std::vector<Array> features;
    std::vector<double> targets;
  };

  Rows encode(LabelledTexts texts, const Dataset& examples);
  const Rows& validation_rows();
  const Rows& training_rows();
  Rows all_rows();
  LinearHead fit(const Rows& rows) const;

  RunExamples examples_;
  TaskData data_;
  std::optional<Array> names_;
  TrainingOptions training_;
  std::optional<Rows> train_;
  std::optional<Rows> validation_;
  std::optional<LinearHead> training_head_;
  KnownFeatures known_features_;
};

}  // namespace levin::tasks
