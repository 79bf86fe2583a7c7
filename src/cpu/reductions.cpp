// Reductions, and layer norm, whose gradient ends in one.

#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "cpu/kernel.hpp"
#include "cpu/simd/rows.hpp"

namespace levin::cpu {
namespace {

using graph::Op;
using simd::Fold;

// The operand as [outer, length, inner], reduced along the middle.
struct Reduction {
  Fold fold = Fold::sum;
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
  bool is_of_products = false;  // Of two operands.

  const float* factors(const Call& call, std::int64_t start) const {
    return is_of_products ? call.read(1) + start : nullptr;
  }
};

Reduction reduction_of(const graph::Node& node) {
  const Tensor& x = node.operands[0];
  if (node.op == Op::sum_of_squares) return {Fold::sum_of_squares, 1, x.size(), 1};
  const auto axis = x.shape().begin() + node.attributes.axis;
  return {node.op == Op::reduce_max ? Fold::max : Fold::sum, element_count({x.shape().begin(), axis}), *axis,
          element_count({axis + 1, x.shape().end()}), node.operands.size() == 2};
}

// [rows, width] to [width].
void fold_rows(Fold fold, const float* x, std::int64_t rows, std::int64_t width, float* result,
               const float* factors = nullptr) {
  if (width == 1) {
    *result = simd::fold_row(fold, x, rows);
    return;
  }
  std::fill_n(result, width, fold == Fold::max ? -std::numeric_limits<float>::infinity() : 0);
  if (fold == Fold::sum) return simd::add_rows(x, factors, rows, width, result);
  for (std::int64_t row = 0; row < rows; ++row) simd::fold_into(fold, x + row * width, width, result);
}

Kernel integer_kernel(const Reduction& shape) {
  return {[=](const Call& call) {
    call.for_ranges(
        shape.outer * shape.inner, shape.length, [&](std::int64_t first, std::int64_t last, std::byte*) {
          for (std::int64_t index = first; index < last; ++index) {
            const std::int64_t start = index / shape.inner * shape.length * shape.inner + index % shape.inner;
            std::int64_t total = shape.fold == Fold::max ? std::numeric_limits<std::int32_t>::min() : 0;
            for (std::int64_t i = 0; i < shape.length; ++i) {
              const std::int64_t value = call.read<std::int32_t>(0)[start + i * shape.inner];
              total = shape.fold == Fold::max ? std::max(total, value) : total + value;
            }
            call.write<std::int32_t>(0)[index] = static_cast<std::int32_t>(total);
          }
        });
  }};
}

// With one outer index, threads share the reduced axis. A single long row is cut finely, which also keeps
// the rounding of its sum small.
Kernel split_kernel(const Reduction& shape, int threads) {
  const std::int64_t parts =
      shape.inner == 1 ? shape.length / kTaskElements + 1 : sum_parts(shape.length, shape.inner, threads);
  const auto run = [=](const Call& call) {
    auto* partials = reinterpret_cast<float*>(call.shared_scratch);
    call.for_ranges(parts, kTaskElements, [&](std::int64_t first, std::int64_t last, std::byte*) {
      for (std::int64_t part = first; part < last; ++part) {
        const std::int64_t row = shape.length * part / parts;
        fold_rows(shape.fold, call.read(0) + row * shape.inner, shape.length * (part + 1) / parts - row,
                  shape.inner, partials + part * shape.inner, shape.factors(call, row * shape.inner));
      }
    });
    fold_rows(shape.fold == Fold::max ? Fold::max : Fold::sum, partials, parts, shape.inner, call.write(0));
  };
  return {.run = run, .shared_scratch = parts * shape.inner * 4};
}

}  // namespace

Kernel reduce_kernel(const graph::Node& node, int threads) {
  const Reduction shape = reduction_of(node);
  if (node.results[0].dtype == DType::i32) return integer_kernel(shape);
  if (shape.outer == 1) return split_kernel(shape, threads);
  return {[=](const Call& call) {
    const std::int64_t slab = shape.length * shape.inner;
    call.for_ranges(shape.outer, slab, [&](std::int64_t first, std::int64_t last, std::byte*) {
      for (std::int64_t i = first; i < last; ++i) {
        fold_rows(shape.fold, call.read(0) + i * slab, shape.length, shape.inner,
                  call.write(0) + i * shape.inner, shape.factors(call, i * slab));
      }
    });
  }};
}

Kernel top_indices_kernel(const graph::Node& node) {
  const std::int64_t width = node.operands[0].dim(1);
  const std::int64_t count = node.results[0].shape[1];
  const auto run_rows = [=](const Call& call, std::byte* scratch, const RowRange& rows) {
    const std::span order(reinterpret_cast<std::int32_t*>(scratch), width);
    for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      const auto rank = [x = call.read(0) + row * width](std::int32_t index) {
        return std::tuple(std::isnan(x[index]), std::isnan(x[index]) ? 0 : x[index], -index);
      };
      std::iota(order.begin(), order.end(), 0);
      std::ranges::partial_sort(order, order.begin() + count, std::greater(), rank);
      std::copy_n(order.begin(), count, call.write<std::int32_t>(0) + row * count);
    }
  };
  return row_kernel(run_rows, node.operands[0].dim(0), width, 4 * width);
}

Kernel layer_norm_kernel(const graph::Node& node) {
  const std::int64_t width = node.operands[0].dim(1);
  const auto epsilon = static_cast<float>(node.attributes.value);
  const auto run_rows = [=](const Call& call, std::byte* /*scratch*/, const RowRange& rows) {
    simd::layer_norm({call.read(0) + rows.first * width, call.read(1), rows.count, width, epsilon},
                     call.read(2), call.write(0) + rows.first * width);
  };
  return row_kernel(run_rows, node.operands[0].dim(0), width);
}

Kernel layer_norm_gradient_kernel(const graph::Node& node, int threads) {
  const std::int64_t rows = node.operands[0].dim(0);
  const std::int64_t width = node.operands[0].dim(1);
  const auto epsilon = static_cast<float>(node.attributes.value);
  const std::int64_t parts = sum_parts(rows, width, threads);
  ScratchLayout scratch;
  const FloatSlot weight_partials = scratch.add(parts * width);
  const FloatSlot bias_partials = scratch.add(parts * width);
  const auto run = [=](const Call& call) {
    float* of_weight = weight_partials.in(call.shared_scratch);
    float* of_bias = bias_partials.in(call.shared_scratch);
    call.for_each(parts, [&](std::int64_t part, std::byte*) {
      const std::int64_t row = rows * part / parts;
      const std::int64_t start = row * width;
      std::fill_n(of_weight + part * width, width, 0.0F);
      std::fill_n(of_bias + part * width, width, 0.0F);
      simd::layer_norm_gradient(
          {call.read(0) + start, call.read(1), rows * (part + 1) / parts - row, width, epsilon},
          call.read(2) + start, call.write(0) + start, of_weight + part * width, of_bias + part * width);
    });
    fold_rows(Fold::sum, of_weight, parts, width, call.write(1));
    fold_rows(Fold::sum, of_bias, parts, width, call.write(2));
  };
  return {.run = run, .shared_scratch = scratch.size()};
}

}  // namespace levin::cpu
