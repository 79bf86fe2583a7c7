#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "levin/tensor.hpp"

namespace levin::train {

enum class ParameterRole : std::uint8_t {
  hidden_matrix,  ///< As `Update::is_hidden` has it.
  head,           ///< No layer follows any of its uses.
  other,
};

/// That of each of `parameters`, which are inputs behind `roots`.
std::vector<ParameterRole> find_roles(std::span<const Tensor> roots, std::span<const Tensor> parameters);

}  // namespace levin::train
