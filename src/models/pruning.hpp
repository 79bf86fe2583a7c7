#pragma once

#include "levin/models/folder.hpp"

namespace levin::models {

/// A model with some of the layers of `model`, and in each the `inner_width` units of the feed-forward part
/// that have the largest weights. It has the other weights, the tokenizer and the head as they are.
SavedModel pruned(const SavedModel& model, int layers, int inner_width);

}  // namespace levin::models
