#pragma once

#include "levin/models/folder.hpp"

/// An embedding model's knowledge is in the mean of its tokens' states, but most of transformers' sequence
/// classifiers read the first token alone. Fixed weights, in one more layer if need be, bring the mean to the
/// last linear layer. So a head that was trained on the mean is saved as a stock classifier.
namespace levin::models {

/// `model` has an encoder, and a head that reads its family's `mean_features`.
void add_mean_head(SavedModel& model);

/// Undoes that, and says whether there were such weights. Those that have been trained since do not count.
bool remove_mean_head(SavedModel& model);

}  // namespace levin::models
