#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "levin/tensor.hpp"

/// Low-rank adaptation (Hu and others, 2021): a matrix [out, in] acts as itself plus a multiple of up x down.
namespace levin::train {

/// The inputs of three parameters.
struct Adapter {
  Tensor weight;
  Tensor down;  ///< [rank, in]
  Tensor up;    ///< [out, rank], which starts at zero.

  /// Makes the last two.
  Adapter(Tensor matrix, int rank, std::uint64_t seed);

  static std::string down_name(const std::string& matrix) { return matrix + ".lora_A"; }
  static std::string up_name(const std::string& matrix) { return matrix + ".lora_B"; }
};

std::vector<Tensor> apply_adapters(std::span<const Tensor> roots, std::span<const Adapter> adapters);

/// The one `f32` matrix that acts as the three do.
Array merged(Array weight, const Array& down, const Array& up);

}  // namespace levin::train
