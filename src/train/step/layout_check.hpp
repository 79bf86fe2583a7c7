#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "train/step/compiled_model.hpp"

namespace levin::train {

/// What a run does to a batch, beside packing its tokens.
struct LayoutUse {
  Purpose purpose = Purpose::train;
  bool is_padded = false;  ///< With examples that do not count.
  bool is_split = false;   ///< Into parts, or among replicas.

  auto operator<=>(const LayoutUse&) const = default;
};

/// The float constants that the user's code has put behind `roots`, each with its place. One of them may come
/// from the size of an axis of the batch. Levin's own models have none, as their lines are unknown.
std::map<double, graph::Place> users_constants(std::span<const Tensor> roots);

/// Whether one such use changes what a model computes. A trace cannot tell, since a model may mask what it
/// mixes. So this runs a few examples in several layouts, with random weights.
class LayoutCheck {
 public:
  /// Throws `InputError` if it does. Examples that are alike hide a leak, so it runs again for each batch
  /// that differs in a field in which no examples that it has compared did. Empty examples are passed over.
  void expect_same_in_any_layout(graph::Backend& host, const Model& model, std::span<const Example> examples,
                                 const LayoutUse& use);

 private:
  std::optional<std::set<std::string>> alike_fields_;  // Nothing before the first comparison.
};

}  // namespace levin::train
