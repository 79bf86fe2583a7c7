// Fixed weights are packed once, and their products join chains. Neither may change a result.

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"
#include "cpu/backend.hpp"
#include "cpu/onednn.hpp"
#include "cpu/plan.hpp"
#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"

namespace levin::cpu {
namespace {

using Tensors = std::vector<Tensor>;

Tensor floats(Shape shape) { return graph::input("x", {DType::f32, std::move(shape)}); }

Array values_for(const Tensor& input, std::uint32_t seed) {
  Array array(DType::f32, input.shape());
  for (std::uint32_t i = 0; float& value : array.mutable_values<float>())
    value = static_cast<float>(random::draw(seed, i++)) * 0x1p-31F - 1;
  return array;
}

std::vector<Array> run(const graph::Program& program, int threads) {
  const auto backend = make_backend(threads);
  std::vector<graph::BufferPtr> buffers;
  std::vector<graph::Buffer*> arguments;
  for (const Tensor& input : program.inputs) {
    const Array values = values_for(input, buffers.size());
    arguments.push_back(buffers.emplace_back(backend->upload({&values, 1})).get());
  }
  std::vector<Array> results;
  for (const auto& output : backend->compile(program)->run(arguments, {}))
    results.push_back(backend->download(*output, 0));
  return results;
}

// An encoder's layer without its attention, with a gated part whose weights are slices, and a head. Some
// values in between are outputs too, or are read whole.
graph::Program layer(std::int64_t rows, std::int64_t width, std::int64_t inner) {
  const Tensors in{floats({rows, width}), floats({2 * inner, width}),
                   floats({2 * inner}),   floats({inner, width}),
                   floats({width}),       floats({3, width})};
  const auto half = [&](int which) {
    return linear(in[0], slice(in[1], 0, which * inner, (which + 1) * inner),
                  slice(in[2], 0, which * inner, (which + 1) * inner));
  };
  const Tensor gate = half(1);
  const Tensor product = matmul(gelu(half(0)) * gate, in[3]);
  const Tensor normed = layer_norm(product + in[4] + in[0], in[4], in[4], 1e-5);
  return {.inputs = in,
          .outputs = {linear(normed, in[5]), gate, normed - mean(normed, 0), rows % 2 == 0 ? product : gate},
          .fixed_inputs = {in.begin() + 1, in.end()}};
}

graph::Program in_int8(const graph::Program& program) {
  return program.rewritten([&](auto roots) { return graph::use_int8_products(roots, program.fixed_inputs); });
}

double relative_error(const Array& found, const Array& expected) {
  double error = 0;
  double total = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    error += std::pow(found.at(i) - expected.at(i), 2);
    total += std::pow(expected.at(i), 2);
  }
  return std::sqrt(error / total);
}

TEST(PackedWeights, GiveTheBitsOfPlainProductsForAnyShapeAndThreads) {
  for (std::uint32_t seed = 0; seed < 40; ++seed) {
    const auto size = [&](std::uint32_t which, int most) {
      return seed % 4 == 0 && which > 0 ? 32 + 32 * (random::draw(seed, which) % 4)
                                        : 1 + random::draw(seed, which) % most;
    };
    graph::Program packed = layer(size(0, seed % 3 == 0 ? 30 : 220), 1 + size(1, 100), size(2, 150));
    // With AMX, oneDNN chooses the order of a sum in bf16.
    if (seed % 2 == 1 && !has_matrix_unit()) packed = packed.rewritten(graph::use_bf16_products);
    graph::Program plain = packed;
    plain.fixed_inputs.clear();
    EXPECT_EQ(run(packed, 1 + seed % 3), run(plain, 1 + seed % 3)) << "seed " << seed;
  }
}

TEST(PackedWeights, InInt8AreCloseToFloatsAndTheSameOnAnyThreads) {
  for (const std::int64_t rows : {1, 17, 130}) {
    const graph::Program exact = layer(rows, 96, 150);
    const Array found = run(in_int8(exact), 1)[0];
    EXPECT_LT(relative_error(found, run(exact, 1)[0]), 0.04);
    EXPECT_NE(found, run(exact, 1)[0]);
    EXPECT_EQ(found, run(in_int8(exact), 3)[0]);
  }
}

// A value on the border between two integers may round either way.
TEST(PackedWeights, InInt8FollowTheDecomposition) {
  const Tensors in{floats({50, 100}), floats({70, 100})};
  const graph::Program program{in, {graph::int8_product(in[0], in[1], true)}, {}, {in[1]}};
  const bool has_eight_bits = simd::int8_kernels().front().weight_limit == 127;
  EXPECT_LT(relative_error(run(program, 2)[0], run(program.rewritten(graph::decompose), 2)[0]),
            has_eight_bits ? 5e-4 : 0.02);
}

TEST(PackedWeights, AreMadeAgainWhenTheirBufferIsUpdated) {
  const Tensors in{floats({4, 8}), floats({5, 8})};
  const auto backend = make_backend(1);
  const auto x = backend->upload(std::vector{values_for(in[0], 1)});
  const auto weight = backend->upload(std::vector{values_for(in[1], 2)});
  const std::vector arguments{x.get(), weight.get()};
  const auto product = backend->compile({in, {linear(in[0], in[1])}, {}, {in[1]}});
  const double before = backend->download(*product->run(arguments, {})[0], 0).at(0);
  backend->compile({in, {}, {{1, in[1] * 2.0}}})->run(arguments, {});
  EXPECT_EQ(backend->download(*product->run(arguments, {})[0], 0).at(0), 2 * before);
}

TEST(Chain, TakesAFeedForwardPartFromQuantizationToNormAndStoresOnlyItsResult) {
  const Tensors in{floats({4096, 64}), floats({256, 64}), floats({256}), floats({64, 256}), floats({64})};
  const Tensor y =
      layer_norm(linear(gelu(linear(in[0], in[1], in[2])), in[3], in[4]) + in[0], in[4], in[4], 1e-5);
  const ExecutionPlan plan = make_plan(in_int8({in, {y}, {}, {in.begin() + 1, in.end()}}), 2);
  ASSERT_EQ(plan.launches.size(), 1U);
  EXPECT_EQ(plan.launches[0].name, "chain");
  EXPECT_EQ(plan.arena_size - 2 * plan.thread_scratch, graph::type_of(y).byte_size());
  EXPECT_EQ(plan.packed.size(), 2U);
}

TEST(Int8, LeavesAModelsHeadInFloats) {
  std::vector<PackedWeight::Form> forms;
  for (const PackedInput& packed : make_plan(in_int8(layer(8, 16, 16)), 1).packed)
    forms.push_back(packed.weight.form);
  using enum PackedWeight::Form;
  EXPECT_EQ(forms, (std::vector{int8, int8, int8, f32}));
}

}  // namespace
}  // namespace levin::cpu
