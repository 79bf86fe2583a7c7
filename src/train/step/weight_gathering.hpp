#pragma once

#include <span>
#include <utility>
#include <vector>

#include "levin/tensor.hpp"

namespace levin::train {

/// Takes pairs of a whole weight and this replica's part of it, both inputs. Each whole is then gathered
/// shortly before it is needed, and again when it is needed much later, as in the backward pass. So few exist
/// at a time.
std::vector<Tensor> gather_where_needed(std::span<const Tensor> roots,
                                        std::span<const std::pair<Tensor, Tensor>> weights, int replicas);

}  // namespace levin::train
