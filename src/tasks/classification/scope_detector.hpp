#pragma once

#include <memory>
#include <optional>

#include "levin/tasks/inference.hpp"
#include "tasks/classification/class_regions.hpp"

namespace levin::tasks {

/// Tells whether a text fits any of a classifier's classes. Scores cannot, as they add up to 1 for any text.
/// It goes by the distance from the text's features to the nearest class and, where there were rows of no
/// class, by how much nearer the text is to those. docs/answers.md gives the stored form.
class ScopeDetector {
 public:
  static constexpr double kCut = 0.5;
  static constexpr double kShareLost = 0.05;

  /// The logarithms of two squared distances.
  struct Distances {
    double to_classes = 0;
    double to_none = 0;
  };

  /// It is of no use until it is calibrated, but for `distances`.
  ScopeDetector(ClassRegions classes, std::optional<ClassRegions> none);

  /// Null if the model has none, or one that was made for other weights.
  static std::shared_ptr<const ScopeDetector> of(const models::SavedModel& model);

  /// For `SavedModel::in_scope` of this `model`.
  NamedArrays stored_for(const models::SavedModel& model) const;

  Distances distances(FeatureRow features) const;

  /// Puts `kShareLost` of the texts like these below the cut. They belong to a class, and the regions were
  /// fitted without them.
  void calibrate(std::span<const Distances> rows);

  /// From 0 to 1.
  double in_scope(const Logits& logits) const;

 private:
  /// A measure's mean and standard deviation among texts that belong.
  struct Usual {
    double mean = 0;
    double deviation = 1;

    static Usual of(std::span<const double> values);
    double standardized(double value) const { return (value - mean) / deviation; }
  };

  double strangeness(const Distances& distances) const;

  ClassRegions classes_;
  std::optional<ClassRegions> none_;
  Usual distance_;
  Usual margin_;
  double most_strangeness_ = 0;
};

}  // namespace levin::tasks
