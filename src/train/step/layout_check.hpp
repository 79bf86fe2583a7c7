#pragma once

#include <compare>

#include "train/step/compiled_model.hpp"

namespace levin::train {

/// What a run does to a batch, beside packing its tokens.
struct LayoutUse {
  Purpose purpose = Purpose::train;
  bool is_padded = false;  ///< With examples of zeros.
  bool is_split = false;   ///< Into parts, or among replicas.

  auto operator<=>(const LayoutUse&) const = default;
};

/// Throws `InputError` if that changes what the model computes. A trace cannot tell, since a model may mask
/// what it mixes. So this runs a few of `examples` in several layouts, with random weights. Empty ones are
/// passed over.
void expect_same_in_any_layout(graph::Backend& host, const Model& model, std::span<const Example> examples,
                               const LayoutUse& use);

}  // namespace levin::train
