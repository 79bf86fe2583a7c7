#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conformance/reference.hpp"
#include "levin/array.hpp"

namespace levin::conformance {

using Tensors = std::vector<Tensor>;

/// A function of some tensors, and values to try it on.
struct Case {
  std::string name;
  std::vector<Array> values;
  std::function<Tensors(const Tensors&)> function;
};

/// A case as a graph.
struct Traced {
  Tensors inputs;
  std::vector<Values> input_values;
  Tensors outputs;

  explicit Traced(const Case& of);

  /// A scalar that weighs each element of each `f32` output differently.
  Tensor objective() const;

  /// The objective's gradient for each input: zeros where there is none.
  Tensors gradients() const;
};

/// The same for the same arguments.
Array uniform(const Shape& shape, int seed, float low = -1, float high = 1);
Array integers(const Shape& shape, int seed, int low, int high);

/// Smooth at their values, and small enough for finite differences. Together they use every operation that
/// has a gradient.
std::vector<Case> differentiable_cases();

/// One of those, with every elementwise primitive of one float.
Case functions_case();

/// Shapes that cross the edges of vectors, tiles, blocks and tasks, or are empty.
std::vector<Case> product_cases();
std::vector<Case> attention_cases();
std::vector<Case> head_cases();
std::vector<Case> row_cases();
std::vector<Case> convolution_cases();
std::vector<Case> layer_cases();  ///< Those, and pooling, recurrence and the largest elements.

/// The part of `differentiable_cases` that has those operations.
std::vector<Case> small_layer_cases();

/// Such as cuDNN's kernel takes, in `bf16`.
std::vector<Case> flash_attention_cases();

/// Integers, booleans, casts, and the ends of ranges. Results are exact or have no gradient.
std::vector<Case> exact_cases();
std::vector<Case> extreme_cases();

/// Each operation of sampling.hpp, which must draw the same on every back end.
std::vector<Case> sampling_cases();

/// Up to twenty operations on matrices, drawn from the seed.
Case random_case(int seed);

}  // namespace levin::conformance
