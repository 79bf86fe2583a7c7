#pragma once

#include <span>
#include <string>

#include "train/step/compiled_model.hpp"

namespace levin::train {

/// The name of a field whose numbers the user's code takes into a matrix product, or nothing. In bf16, such
/// numbers as a year or a price would lose the digits that tell them apart. Ids and what is compared do not
/// count, and neither do the products of Levin's own models, which are known to suit bf16.
std::string multiplied_field(const Model& model, Purpose purpose, std::span<const Example> examples);

}  // namespace levin::train
