#pragma once

#include <span>
#include <vector>

#include "levin/models/folder.hpp"
#include "levin/tasks/classification.hpp"

namespace levin::tasks {

/// What a head gave for a row that it was not trained on.
struct HeldOutLogits {
  std::vector<float> logits;
  int truth = 0;
};

/// Turns a head's logits into `scale * (logits + shifts)`.
struct Calibration {
  double scale = 1;
  std::vector<double> shifts;  ///< By class.

  Answer answer(std::vector<float> logits) const;
  void fold_into(models::SavedModel& model) const;
};

/// A normal prior on the logarithm of the scale.
struct ScalePrior {
  double scale = 1;
  double deviation = 1;
};

/// Temperature scaling. It gives the posterior's mean, which is steadier than its peak where rows are few.
double fit_scale(std::span<const HeldOutLogits> rows, ScalePrior prior = {});

double accuracy_of(std::span<const HeldOutLogits> rows);

/// How far apart a row's logits are: their root mean square about the row's mean. It reads no labels.
double spread(std::span<const HeldOutLogits> rows);

/// Also raises the rare classes (logit adjustment), as far as that costs next to no accuracy. `class_sizes`
/// counts the rows that the head was trained on.
Calibration calibrate(std::vector<HeldOutLogits> rows, std::span<const std::int64_t> class_sizes,
                      ScalePrior prior = {});

}  // namespace levin::tasks
