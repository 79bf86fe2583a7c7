#pragma once

#include <span>
#include <vector>

#include "levin/tensor.hpp"

namespace levin::train {

/// For each of `parameters`, which are inputs behind `roots`, what `Update::is_hidden` says.
std::vector<bool> find_hidden_matrices(std::span<const Tensor> roots, std::span<const Tensor> parameters);

}  // namespace levin::train
