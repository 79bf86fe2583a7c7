#pragma once

#include <array>
#include <memory>
#include <optional>

#include "levin/tasks/inference.hpp"
#include "tasks/classification/class_regions.hpp"

namespace levin::tasks {

/// Tells whether a text fits any of a classifier's classes. Scores cannot, as they add up to 1 for any text.
/// docs/answers.md gives the stored form.
///
/// It goes by a text's distance to the nearest class in two layers. The last layer tells a like text of a new
/// class, but tuning makes it forget whatever does not part the classes, such as a text's topic. The middle
/// layer still knows that. Where there were rows of no class, nearness to those counts too.
class ScopeDetector {
 public:
  static constexpr double kCut = 0.5;
  static constexpr double kShareLost = 0.05;

  /// The `Logits::features` of some rows, for each class.
  using Classes = std::vector<std::vector<FeatureRow>>;

  /// Logarithms of squared distances: to the classes in the last layer, in the middle one, and the first less
  /// that to the rows of no class.
  using Measures = std::array<double, 3>;

  /// There may be no rows of `none`. It is of no use until it is calibrated, but for `measures`.
  static ScopeDetector fit(const Classes& classes, const std::vector<FeatureRow>& none);

  /// Null if the model has none, or one that was made for other weights.
  static std::shared_ptr<const ScopeDetector> of(const models::SavedModel& model);

  /// For `SavedModel::in_scope` of this `model`.
  NamedArrays stored_for(const models::SavedModel& model) const;

  Measures measures(FeatureRow features) const;

  /// Puts `kShareLost` of the texts like these below the cut. They belong to a class, and the detector was
  /// fitted without them.
  void calibrate(std::span<const Measures> rows);

  /// From 0 to 1.
  double in_scope(const Logits& logits) const;

 private:
  ScopeDetector(ClassRegions last, ClassRegions middle, std::optional<ClassRegions> none);

  double strangeness(const Measures& measures) const;

  ClassRegions last_;
  ClassRegions middle_;
  std::optional<ClassRegions> none_;
  Measures means_{};       // Among texts that belong,
  Measures deviations_{};  // and their standard deviations.
  double most_strangeness_ = 0;
};

}  // namespace levin::tasks
