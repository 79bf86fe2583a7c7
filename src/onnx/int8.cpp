// Weights in 8 bits, with a scale for each row. ONNX quantizes a product's other operand when it runs, with
// one scale for the whole batch, under which an encoder's outliers drown its other values. So, as in
// graph/fused/int8.cpp, both operands are first rotated by a Hadamard matrix, and each row gets its own
// scale.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fail.hpp"
#include "graph/int8.hpp"
#include "onnx/operations.hpp"

namespace levin::onnx {
namespace {

// Without VNNI, x86 adds two products of bytes in 16 bits, which weights of 7 bits cannot overflow.
constexpr float kProductLimit = 63;
constexpr float kTableLimit = 127;

// The rotation is a product in 32 bits. Blocks of 64 took up to a fifth more time, and gained little.
constexpr std::int64_t kBlock = 16;

struct QuantizedRows {
  QuantizedRows(const Array& matrix, float limit, bool transposes, std::string_view label)
      : bytes(matrix.size()) {
    const std::int64_t rows = matrix.shape()[0];
    const std::int64_t width = matrix.shape()[1];
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::span values = matrix.values<float>().subspan(row * width, width);
      float peak = 0;
      for (const float value : values) {
        if (!std::isfinite(value))
          refuse("the weights {} are not finite, so they have no form in int8", label);
        peak = std::max(peak, std::abs(value));
      }
      const float scale =
          scales.emplace_back(std::max(peak, static_cast<float>(graph::int8::kLeastPeak)) / limit);
      for (std::int64_t column = 0; column < width; ++column)
        bytes[transposes ? column * rows + row : row * width + column] =
            static_cast<std::int8_t>(std::lrint(values[column] / scale));
    }
  }

  std::vector<std::int8_t> bytes;
  std::vector<float> scales;
};

// Multiplies each run of `block` values, which is a power of two, by the orthonormal Hadamard matrix.
Array rotated(Array matrix, std::size_t block) {
  constexpr float kGain = std::numbers::sqrt2_v<float> / 2;
  const std::span values = matrix.mutable_values<float>();
  for (std::size_t stride = 1; stride < block; stride *= 2) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if ((i & stride) != 0) continue;
      const float first = values[i];
      values[i] = (first + values[i + stride]) * kGain;
      values[i + stride] = (first - values[i + stride]) * kGain;
    }
  }
  return matrix;
}

Name rotated(Builder& graph, const Name& x, std::int64_t block) {
  Array identity(DType::f32, {block, block});
  for (std::int64_t i = 0; i < block; ++i) identity.mutable_values<float>()[i * block + i] = 1;
  const Name matrix = graph.constant(
      Constant::of(ElementType::f32, {block, block}, rotated(identity, block).bytes()), "hadamard");
  const Name runs = graph.add("Reshape", {x, graph.integers({-1, block})});
  return graph.add("Reshape", {graph.add("MatMul", {runs, matrix}), graph.add("Shape", {x})});
}

}  // namespace

Name int8_product(Builder& graph, const Name& x, const Array& weights, std::string_view label) {
  const Shape& shape = weights.shape();
  const std::int64_t block = std::gcd(shape[1], kBlock);
  const QuantizedRows quantized(rotated(weights, block), kProductLimit, true, label);
  const Name bytes =
      graph.constant(Constant::of(ElementType::i8, {shape[1], shape[0]}, std::span(quantized.bytes)), label);
  const Name scales = graph.constant(Constant::of(ElementType::f32, {shape[0]}, std::span(quantized.scales)));
  const Name zeros = graph.constant({ElementType::i8, {shape[0]}, std::string(shape[0], '\0')});

  const Name turned = rotated(graph, x, block);
  const Name peaks =
      graph.add("Max", {graph.add("ReduceMax", {graph.add("Abs", {turned}), graph.integers({-1})}),
                        graph.scalar(ElementType::f32, graph::int8::kLeastPeak)});
  const std::vector<Name> input = graph.add("DynamicQuantizeLinear", {graph.add("Div", {turned, peaks})}, {},
                                            3);  // Bytes, scale and zero point.
  const Name sums =
      graph.cast(graph.add("MatMulInteger", {input[0], bytes, input[2], zeros}), ElementType::f32);
  return graph.add("Mul", {graph.add("Mul", {sums, graph.add("Mul", {input[1], scales})}), peaks});
}

Name int8_rows(Builder& graph, const Array& table, const Name& indices, std::string_view label) {
  const QuantizedRows quantized(table, kTableLimit, false, label);
  const Name bytes =
      graph.constant(Constant::of(ElementType::i8, table.shape(), std::span(quantized.bytes)), label);
  const Name scales =
      graph.constant(Constant::of(ElementType::f32, {table.shape()[0], 1}, std::span(quantized.scales)));
  return graph.add("Mul", {graph.cast(graph.add("Gather", {bytes, indices}), ElementType::f32),
                           graph.add("Gather", {scales, indices})});
}

}  // namespace levin::onnx
