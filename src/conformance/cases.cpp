#include "conformance/cases.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/random.hpp"
#include "graph/gradient.hpp"
#include "graph/internal_ops.hpp"
#include "graph/node.hpp"

namespace levin::conformance {
namespace {

using In = const Tensors&;

Case product_case(std::int64_t m, std::int64_t k, std::int64_t n) {
  return {
      fmt::format("linear {}x{}x{} with a fused end", m, k, n),
      {uniform({m, k}, 1), uniform({n, k}, 2, -0.2F, 0.2F), uniform({n}, 3), uniform({m, n}, 4), Array(7U)},
      [](In x) -> Tensors { return {dropout(gelu(linear(x[0], x[1], x[2])), 0.2, x[4]) + x[3]}; }};
}

// Segment ids of one row, from the lengths of its runs. A negative length is padding.
Case attention_case(const std::vector<int>& runs, std::int64_t rows, int heads, std::int64_t head_width,
                    bool causal, double rate) {
  std::vector<int> ids;
  for (const int run : runs)
    ids.insert(ids.end(), std::abs(run), run < 0 ? 0 : static_cast<int>(ids.size()) + 1);
  const Shape shape{rows, std::ssize(ids) / rows, heads * head_width};
  return {fmt::format("attention {} heads={} causal={} dropout={}", to_string(shape), heads, causal, rate),
          {uniform(shape, 1, -2, 2), uniform(shape, 2, -2, 2), uniform(shape, 3),
           Array(ids, {rows, shape[1]}), Array(9U)},
          [=](In x) -> Tensors {
            return {attention(x[0], x[1], x[2], {heads, x[3], causal, rate, x[4]})};
          }};
}

// The same with any of a window, a bias that reaches so far, and rotary positions.
Case with_positions(Case plain, AttentionOptions options, int reach = -1) {
  plain.name += fmt::format(" window={} reach={} rotary={}", options.window, reach, options.rotary_base);
  if (reach >= 0) plain.values.push_back(uniform({options.heads, 2 * reach + 1}, 4, -2, 2));
  plain.function = [=](In x) -> Tensors {
    AttentionOptions all = options;
    all.segments = x[3];
    all.seed = x[4];
    if (reach >= 0) all.bias = x[5];
    return {attention(x[0], x[1], x[2], all)};
  };
  return plain;
}

Case positioned_case(const std::vector<int>& runs, std::int64_t rows, std::int64_t head_width,
                     const AttentionOptions& options, int reach = -1) {
  return with_positions(
      attention_case(runs, rows, options.heads, head_width, options.causal, options.dropout), options, reach);
}

// As in an encoder's last layer, most rows have a cotangent of zero, and some segments have no other.
Case read_at_few_rows(Case whole) {
  whole.name += ", read at few rows";
  whole.function = [function = whole.function](In x) -> Tensors {
    const Tensor rows = reshape(function(x)[0], {-1, x[0].dim(2)});
    return {take(rows, constant(integers({rows.dim(0) / 2}, 5, 3, static_cast<int>(rows.dim(0)) - 9)))};
  };
  return whole;
}

Case head_case(std::int64_t examples, std::int64_t width, int classes) {
  return {fmt::format("linear_cross_entropy {}x{}x{}", examples, width, classes),
          {uniform({examples, width}, 1, -2, 2), uniform({classes, width}, 2), uniform({classes}, 3),
           integers({examples}, 4, -1, classes + 1)},
          [](In x) -> Tensors {
            const auto [loss, prediction] = linear_cross_entropy(x[0], x[1], x[2], x[3]);
            return {loss, prediction};
          }};
}

Case norm_case(std::int64_t rows, std::int64_t width) {
  return {fmt::format("layer_norm {}x{}", rows, width),
          {uniform({rows, width}, 1, 1, 4), uniform({width}, 2), uniform({width}, 3)},
          [](In x) -> Tensors { return {layer_norm(x[0], x[1], x[2], 1e-3)}; }};
}

Case reduction_case(const Shape& shape) {
  return {"reductions " + to_string(shape), {uniform(shape, 1, -1, 2)}, [](In x) {
            Tensors results{sum(x[0]), sum_of_squares(x[0])};
            for (int axis = 0; axis < x[0].rank(); ++axis) {
              results.insert(results.end(), {mean(x[0], axis), max(x[0], axis), argmax(x[0], axis)});
            }
            return results;
          }};
}

Case moves_case(std::int64_t a, std::int64_t b, std::int64_t c) {
  return {fmt::format("moves {}x{}x{}", a, b, c),
          {uniform({a, b, c}, 1), uniform({a, 1, c}, 2), uniform({b, 1}, 3),
           integers({2, 3}, 4, -1, static_cast<int>(a) + 1)},
          [=](In x) -> Tensors {
            const Tensor taken = take(x[0], x[3]);
            return {transpose(x[0], {2, 0, 1}),
                    transpose(x[0], {1, 0, 2}) * 2.0,
                    x[0] * x[1] + x[2],
                    broadcast_to(x[2], {a, b, c}),
                    slice(x[0], 1, b / 2, b),
                    slice(x[0], -1, 0, 1),
                    concatenate({x[0], x[1], x[0]}, 1),
                    reshape(x[0], {-1, b}),
                    taken,
                    scatter_add(x[0] * 3.0, x[3], square(taken))};
          }};
}

}  // namespace

Array uniform(const Shape& shape, int seed, float low, float high) {
  Array array(DType::f32, shape);
  std::uint64_t index = 0;
  for (float& value : array.mutable_values<float>()) {
    value = low + (high - low) * static_cast<float>(random::draw64(seed, index++) >> 40) * 0x1p-24F;
  }
  return array;
}

Array integers(const Shape& shape, int seed, int low, int high) {
  Array array(DType::i32, shape);
  std::uint64_t index = 0;
  for (int& value : array.mutable_values<int>())
    value = low + static_cast<int>(random::draw64(seed, index++) % (high - low));
  return array;
}

Traced::Traced(const Case& of) {
  for (const Array& array : of.values) {
    inputs.push_back(graph::input(fmt::format("x{}", inputs.size()), {array.dtype(), array.shape()}));
    input_values.push_back(values_of(array));
  }
  outputs = of.function(inputs);
}

Tensor Traced::objective() const {
  Tensor total = 0.0;
  int seed = 100;
  for (const Tensor& output : outputs) {
    if (output.dtype() == DType::f32) total = total + sum(output * constant(uniform(output.shape(), ++seed)));
  }
  return total;
}

Tensors Traced::gradients() const {
  Tensors result = graph::gradients(objective(), inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!result[i].defined()) result[i] = full(inputs[i].shape(), 0);
  }
  return result;
}

std::vector<Case> differentiable_cases() {
  const Array a = uniform({3, 7}, 1, -3, 3);
  const Array b = uniform({3, 7}, 2, -3, 3);
  const Array positive = uniform({7}, 3, 0.5F, 4);
  std::vector<Case> cases{
      {"arithmetic",
       {a, b, positive},
       [](In x) -> Tensors {
         return {x[0] + x[2], x[0] - x[1], x[0] * x[1], x[0] / x[2], -x[0]};
       }},
      {"choices",
       {a, b},
       [](In x) -> Tensors {
         return {maximum(x[0], x[1]), minimum(x[0], x[1]), clamp(x[0], -1, 1),
                 abs(x[0]),           relu(x[0]),          where(x[0] > 0.0, x[1], square(x[0]))};
       }},
      {"functions",
       {a, positive},
       [](In x) -> Tensors {
         return {sqrt(x[1]), log(x[1]), exp(x[0]),     sin(x[0]), cos(x[0]),
                 tanh(x[0]), erf(x[0]), sigmoid(x[0]), gelu(x[0])};
       }},
      {"softmaxes",
       {a, integers({3}, 1, -1, 7)},
       [](In x) -> Tensors {
         return {softmax(x[0]), softmax(x[0], 0), log_softmax(x[0]), logsumexp(x[0], 0),
                 cross_entropy(x[0], x[1])};
       }},
      {"batched products",
       {uniform({2, 1, 3, 4}, 1), uniform({3, 4, 2}, 2), uniform({4, 5}, 3)},
       [](In x) -> Tensors {
         return {matmul(x[0], x[1]), matmul(x[0], x[2]), matmul(transpose(x[1], {0, 2, 1}), x[1])};
       }},
      {"transposed products",
       {uniform({4, 3}, 1), uniform({5, 4}, 2)},
       [](In x) -> Tensors {
         return {graph::product(x[0], x[1], true, true), graph::product(x[0], x[0], true, false)};
       }},
      {"a table tied to its head",
       {uniform({6, 3}, 1), integers({4}, 2, 0, 6)},
       [](In x) -> Tensors { return {square(linear_cross_entropy(take(x[0], x[1]), x[0], {}, x[1]).loss)}; }},
      {"sum over replicas", {a}, [](In x) -> Tensors { return {graph::all_reduce(square(x[0]))}; }},
      {"parts of replicas",
       {a},
       [](In x) -> Tensors {
         return {graph::all_gather(square(graph::reduce_scatter(reshape(x[0], {1, -1}))), 1)};
       }},
      functions_case(),
      product_case(3, 4, 5),
      attention_case({2, 3, -1, 1, 5}, 2, 2, 2, false, 0.3),
      attention_case({5}, 1, 1, 3, true, 0),
      positioned_case({7, 2, -1}, 1, 2, {.heads = 2, .dropout = 0.3, .window = 2, .rotary_base = 10}, 1),
      head_case(5, 3, 4),
      norm_case(3, 5),
      reduction_case({2, 3, 4}),
      moves_case(3, 2, 2),
  };
  std::ranges::move(small_layer_cases(), std::back_inserter(cases));
  return cases;
}

std::vector<Case> product_cases() {
  return {product_case(1, 1, 1),     product_case(7, 3, 17),   product_case(13, 300, 5),
          product_case(57, 33, 130), product_case(5, 17, 401), product_case(290, 65, 120),
          product_case(0, 3, 2),     product_case(2, 0, 3)};
}

std::vector<Case> attention_cases() {
  return {attention_case({1}, 1, 1, 1, false, 0),
          attention_case({17, 1, -2, 3, 16, -1}, 2, 3, 5, false, 0.1),
          attention_case({-4}, 1, 2, 4, false, 0.1),
          attention_case({20, 9}, 1, 1, 64, true, 0.1),
          attention_case({141}, 1, 1, 9, true, 0.2),
          attention_case({135, -2}, 1, 1, 3, false, 0),
          read_at_few_rows(attention_case({2, 30, -1, 5}, 1, 2, 7, true, 0.1)),
          read_at_few_rows(attention_case({370}, 1, 1, 2, false, 0.1)),
          attention_case({530}, 1, 1, 1, false, 0),
          positioned_case({110, 3, -2, 115}, 2, 3, {.heads = 2, .dropout = 0.1, .window = 9}),
          positioned_case({60, 21}, 1, 4, {.causal = true, .window = 20}),
          positioned_case({4, 1, 2, 3, 9, 1, 1, 2, 5, 21, -1, 6}, 2, 3, {.heads = 2, .dropout = 0.1}, 5),
          positioned_case({5}, 1, 2, {}, 0),
          positioned_case({9, -1, 4}, 1, 38, {.heads = 2, .rotary_base = 100}),
          read_at_few_rows(positioned_case({150, 7}, 1, 2, {.heads = 2, .window = 3, .rotary_base = 50}, 2))};
}

std::vector<Case> flash_attention_cases() {
  return {attention_case({70, 50, -8, 128}, 2, 2, 16, false, 0),
          attention_case({20, 9, -3}, 1, 1, 64, true, 0),
          positioned_case({200, 3, -2, 115}, 1, 8, {.window = 3, .rotary_base = 100})};
}

std::vector<Case> head_cases() {
  return {head_case(1, 1, 1), head_case(17, 33, 401), head_case(389, 5, 19), head_case(3, 2, 2501),
          head_case(0, 4, 3)};
}

std::vector<Case> row_cases() {
  return {norm_case(1, 1),      norm_case(5, 67),           norm_case(301, 129),        norm_case(0, 3),
          reduction_case({1}),  reduction_case({3, 17, 5}), reduction_case({1031, 33}), moves_case(1, 1, 1),
          moves_case(5, 7, 19), moves_case(3, 130, 67)};
}

std::vector<Case> exact_cases() {
  const Array a = integers({5, 9}, 1, -1000, 1000);
  const Array b = integers({5, 9}, 2, -3, 3);
  const Array floats = uniform({5, 9}, 3, -300, 300);
  const Array ties(std::vector{1 + 0x1p-8F, 1 + 0x3p-8F, -1 - 0x1.1p-8F, 0.0F, 3e38F, INFINITY});
  return {
      {"integers",
       {a, b},
       [](In x) -> Tensors {
         return {x[0] + x[1],  x[0] - x[1],  x[0] * 123456789, maximum(x[0], x[1]), minimum(x[0], x[1]),
                 abs(x[0]),    x[0] & x[1],  x[0] | x[1],      x[0] ^ x[1],         sum(x[0], 0),
                 max(x[0], 1), argmax(x[1]), arange(21)};
       }},
      {"hashes",
       {a, Array(0xfffffff0U)},
       [](In x) -> Tensors {
         const Tensor draws = graph::draw(x[1], x[0]);
         return {draws, graph::shift_right(draws, 7), draws < 0x90000000U, maximum(draws, 0x80000001U),
                 cast(draws, DType::i32)};
       }},
      {"booleans",
       {b, floats},
       [](In x) -> Tensors {
         const Tensor p = x[0] >= 0;
         const Tensor q = x[1] <= 10.0;
         return {p & q,         p | q,
                 p ^ q,         logical_not(x[0]),
                 equal(p, q),   where(p, q, false),
                 sum(p),        transpose(p, {1, 0}),
                 take(p, x[0]), cast(q, DType::f32)};
       }},
      {"casts",
       {a, floats, ties},
       [](In x) -> Tensors {
         const Tensor narrow = cast(x[1], DType::bf16);
         return {cast(x[0], DType::f32),
                 cast(x[1], DType::i32),
                 cast(abs(x[1]), DType::u32),
                 cast(x[2], DType::boolean),
                 narrow,
                 cast(narrow, DType::f32),
                 cast(x[2], DType::bf16),
                 transpose(narrow, {1, 0}),
                 where(x[0] > 0, narrow, full({}, 2, DType::bf16)),
                 graph::bitcast(x[1], DType::u32)};
       }},
      {"f16",
       {floats,
        Array(std::vector{1 + 0x1p-11F, -1 - 0x3p-11F, 0x3p-25F, 0x1p-25F, 65519.0F, -65520.0F, 3e38F, NAN})},
       [](In x) -> Tensors {
         const Tensor narrow = cast(x[0], DType::f16);
         return {narrow, transpose(narrow, {1, 0}) + 0.0, cast(x[1], DType::f16),
                 cast(cast(x[1], DType::f16), DType::f32), graph::after(x[1], x[0]) * 2.0};
       }},
      {"stochastic rounding",
       {floats, ties, Array(5U)},
       [](In x) -> Tensors {
         return {graph::round_stochastically(x[0], x[2]), graph::round_stochastically(x[1], x[2])};
       }},
      {"leaves as results",
       {floats, Array(std::vector{true, false}), floats.cast(DType::bf16)},
       [](In x) -> Tensors {
         return {x[0], x[0], x[1], x[2], full({3}, 2.5), constant(std::vector{4, 5}), stop_gradient(x[0])};
       }},
  };
}

std::vector<Case> extreme_cases() {
  const Array extremes(std::vector{0.0F, 1e-20F, -5e-4F, 0.24F, -0.36F, 9.0F, -20.0F, 88.5F, -80.0F, 200.0F,
                                   -200.0F, INFINITY, -INFINITY, NAN});
  return {
      {"functions",
       {extremes},
       [](In x) -> Tensors {
         return {exp(x[0]), log(x[0]), tanh(x[0]), erf(x[0]), sigmoid(x[0]), sqrt(x[0]), is_finite(x[0])};
       }},
      {"NaN is not lost",
       {extremes},
       [](In x) -> Tensors {
         return {relu(x[0]),   maximum(0.0, x[0]),   minimum(x[0], 1.0),
                 max(x[0], 0), sum_of_squares(x[0]), cast(x[0], DType::bf16)};
       }},
  };
}

}  // namespace levin::conformance
