#include "cpu/packed_weight.hpp"

#include <algorithm>
#include <map>

#include "cpu/onednn.hpp"
#include "cpu/schedule.hpp"
#include "cpu/simd/quantize.hpp"
#include "graph/int8.hpp"
#include "graph/op_rules.hpp"
#include "graph/rewrite.hpp"

namespace levin::cpu {
namespace {

using Form = PackedWeight::Form;
using graph::Op;
using simd::kWidestPanel;

DType factors_of(const PackedWeight& weight) { return weight.form == Form::bf16 ? DType::bf16 : DType::f32; }

std::int64_t column_bytes(const PackedWeight& weight) {
  if (weight.form == Form::int8) return round_up(weight.depth, graph::int8::kBlock);
  return 4 * (simd::multiplies_in_pairs(factors_of(weight)) ? divide_up(weight.depth, 2) : weight.depth);
}

// [depth, columns]
Matrix operand_in(const Array& input, const PackedWeight& weight) {
  const Shape& shape = input.shape();
  const Matrix whole{input.bytes().data(), input.dtype(), shape[0], shape[1], shape[1]};
  return weight.is_transposed ? whole.row_range(weight.first_row, weight.columns).transposed()
                              : whole.row_range(weight.first_row, weight.depth);
}

void quantize_panel(const Matrix& panel, float limit, const simd::Int8Panels& to, std::vector<float>& space) {
  const std::int64_t depth = round_up(panel.rows, graph::int8::kBlock);
  space.resize((kWidestPanel + kWidestPanel / 4 + 1) * depth);
  float* words = space.data() + depth;  // [columns, depth / 4]
  Matrix columns = panel.transposed();
  if (columns.column_stride != 1 || columns.dtype != DType::f32)
    columns = simd::copy_as_f32(columns, words + kWidestPanel / 4 * depth);
  for (std::int64_t i = 0; i < columns.rows; ++i) {
    const auto [scale, sum] =
        simd::quantize_weights(static_cast<const float*>(columns.data) + i * columns.row_stride, panel.rows,
                               limit, reinterpret_cast<std::uint8_t*>(words) + i * depth, space.data());
    const_cast<float*>(to.scales)[i] = scale / graph::int8::kBlock;
    const_cast<std::int32_t*>(to.offsets)[i] = -static_cast<std::int32_t>(graph::int8::kZeroPoint) * sum;
  }
  std::fill(words + columns.rows * depth / 4, words + kWidestPanel * depth / 4, 0.0F);
  // Four bytes move as one float.
  simd::copy_as_f32(Matrix{words, DType::f32, kWidestPanel, depth / 4, depth / 4}.transposed(),
                    reinterpret_cast<float*>(const_cast<std::int8_t*>(to.bytes)));
}

std::map<graph::ValueId, int> count_reads(std::span<const Tensor> roots) {
  std::map<graph::ValueId, int> reads;
  for (const Tensor& root : roots) ++reads[graph::id_of(root)];
  for (const graph::NodePtr& node : graph::nodes_behind(roots)) {
    for (const Tensor& operand : node->operands) {
      if (is_product(graph::node_of(operand).op)) ++reads[graph::id_of(operand)];
    }
  }
  return reads;
}

// For the operands of an `add`. Beside the faster kernels, a pass of its own for the bias would count.
std::vector<Tensor> product_with_bias(const std::vector<Tensor>& terms) {
  const graph::Node& product = graph::node_of(terms[0]);
  const PackedInput* form = is_product(product.op) ? packed_input_of(product.operands[1]) : nullptr;
  if (form == nullptr || has_matrix_unit()) return {};
  const bool is_int8 = form->weight.form == Form::int8;
  const OperandView bias = view_of(terms[1]);
  if ((!is_int8 && !simd::multiplies_in_pairs(factors_of(form->weight))) || !bias.is_broadcast ||
      bias.repeat != 1 || bias.period != form->weight.columns) {
    return {};
  }
  std::vector<Tensor> operands = product.operands;
  operands.push_back(bias.source);
  return graph::reapply(product, std::move(operands));
}

}  // namespace

// An int8 weight's panels are followed by its scales, and then by its offsets.
std::int64_t PackedWeight::byte_size() const {
  return round_up(columns, kWidestPanel) * (column_bytes(*this) + (form == Form::int8 ? 8 : 0));
}

simd::Panels PackedWeight::panels(const std::byte* packed, std::int64_t first, std::int64_t count) const {
  return {reinterpret_cast<const float*>(packed + first * column_bytes(*this)), depth, count,
          simd::multiplies_in_pairs(factors_of(*this))};
}

simd::Int8Panels PackedWeight::int8_panels(const std::byte* packed, std::int64_t first,
                                           std::int64_t count) const {
  const std::int64_t padded = round_up(columns, kWidestPanel);
  const auto* scales = reinterpret_cast<const float*>(packed + padded * column_bytes(*this)) + first;
  return {reinterpret_cast<const std::int8_t*>(packed) + first * column_bytes(*this), scales,
          reinterpret_cast<const std::int32_t*>(scales + padded), count};
}

void pack_weight(const PackedWeight& weight, const Array& input, std::byte* packed) {
  const Matrix whole = operand_in(input, weight);
  if (weight.form != Form::int8) {
    auto* space = reinterpret_cast<float*>(packed);
    if (!simd::pack(whole, space, factors_of(weight)).in_pairs && weight.form == Form::bf16) {
      for (float& value : std::span(space, weight.byte_size() / 4)) value = from_bf16(to_bf16(value));
    }
    return;
  }
  const float limit = simd::int8_kernels().front().weight_limit;
  std::vector<float> space;
  for (std::int64_t first = 0; first < weight.columns; first += kWidestPanel) {
    const std::int64_t count = std::min(kWidestPanel, weight.columns - first);
    quantize_panel(whole.block(0, first, weight.depth, count), limit,
                   weight.int8_panels(packed, first, count), space);
  }
}

std::vector<Tensor> use_packed_weights(const graph::Program& program) {
  std::map<graph::ValueId, int> product_reads = count_reads(program.roots());
  const auto rule = [&](const graph::NodePtr& node, std::vector<Tensor> operands) -> std::vector<Tensor> {
    if (node->op == Op::add && is_product(graph::node_of(node->operands[0]).op) &&
        product_reads[graph::id_of(node->operands[0])] == 1)
      return product_with_bias(operands);
    const bool is_int8 = node->op == Op::int8_matmul;
    const auto factor = graph::fixed_factor(*node, program.fixed_inputs);
    if (!factor)
      return is_int8 ? rules_of(node->op).decompose(operands, node->attributes) : std::vector<Tensor>();
    const bool is_transposed = node->attributes.transpose_b;
    const auto input = std::ranges::find(program.inputs, graph::id_of(factor->input), graph::id_of);
    const Form of_floats = operands[1].dtype() == DType::bf16 ? Form::bf16 : Form::f32;
    operands[1] = graph::input("packed", graph::type_of(operands[1]),
                               PackedInput{static_cast<int>(input - program.inputs.begin()),
                                           {.form = is_int8 ? Form::int8 : of_floats,
                                            .first_row = factor->first_row,
                                            .is_transposed = is_transposed,
                                            .depth = operands[1].dim(is_transposed ? 1 : 0),
                                            .columns = operands[1].dim(is_transposed ? 0 : 1)}});
    return graph::reapply(*node, std::move(operands));
  };
  return graph::rewrite(program.roots(), rule);
}

const PackedInput* packed_input_of(const Tensor& operand) {
  return std::any_cast<PackedInput>(&graph::node_of(operand).source);
}

}  // namespace levin::cpu
