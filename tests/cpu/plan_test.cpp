#include "cpu/plan.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "core/random.hpp"
#include "cpu/arena.hpp"
#include "cpu/backend.hpp"
#include "cpu/onednn.hpp"
#include "graph/gradient.hpp"
#include "graph/internal_ops.hpp"

namespace levin::cpu {
namespace {

using Tensors = std::vector<Tensor>;

Tensor floats(Shape shape) { return graph::input("x", {DType::f32, std::move(shape)}); }

ExecutionPlan plan_for(const Tensors& outputs) {
  return make_plan({graph::inputs_behind(outputs), outputs}, 1);
}

Array counting(const Shape& shape) {
  Array array(DType::f32, shape);
  int index = 0;
  for (float& value : array.mutable_values<float>()) value = static_cast<float>(index++ % 13 - 6);
  return array;
}

TEST(ExecutionPlan, FusesBiasActivationAndResidualIntoTheProduct) {
  const Tensor x = floats({64, 32});
  const ExecutionPlan plan = plan_for({gelu(linear(x, floats({32, 32}), floats({32}))) + x});
  ASSERT_EQ(plan.launches.size(), 1U);
  EXPECT_EQ(plan.launches[0].name, "matmul");
}

TEST(ExecutionPlan, KeepsNoPartOfTheGraphAlive) {
  Tensor x = floats({64, 32});
  const std::weak_ptr<const graph::Node> input = graph::Access::node(x);
  const ExecutionPlan plan = plan_for({softmax(linear(x, floats({32, 32})) + x)});
  x = {};
  EXPECT_FALSE(plan.launches.empty());
  EXPECT_TRUE(input.expired());
}

TEST(ExecutionPlan, StartsEachSumOverWorkersAsSoonAsItsGradientExistsAndWaitsLate) {
  const Tensors weights{floats({8, 8}), floats({8, 8}), floats({8, 8})};
  Tensor x = floats({4, 8});
  for (const Tensor& weight : weights) x = tanh(linear(x, weight));
  Tensors norms;
  for (const Tensor& gradient : graph::gradients(sum(x), weights))
    norms.push_back(graph::all_reduce(gradient));
  for (Tensor& norm : norms) norm = sum_of_squares(norm);
  std::string order;
  for (const KernelLaunch& launch : make_plan({graph::inputs_behind(norms), norms}, 1, 0, 2).launches)
    order += launch.collective               ? "S"
             : launch.collectives_needed > 0 ? "w"
             : launch.name == "matmul"       ? "m"
                                             : "";
  EXPECT_EQ(order, "mmmmmSmmSmSwww");
}

TEST(ExecutionPlan, UpdatesAParameterAndItsMomentsInPlaceInOnePass) {
  const Tensors in{floats({500, 100}), floats({500, 100}), floats({500, 100}), floats({500, 100}),
                   floats({})};
  const Tensor first = in[1] * 0.9 + in[3] * 0.1;
  const Tensor second = in[2] * 0.99 + square(in[3]) * 0.01;
  const ExecutionPlan plan =
      make_plan({in, {}, {{0, in[0] - in[4] * first / sqrt(second)}, {1, first}, {2, second}}}, 1);
  EXPECT_EQ(plan.launches.size(), 1U);
  EXPECT_EQ(plan.arena_size, plan.thread_scratch);
}

TEST(ExecutionPlan, AddsEachGradientToItsSumBeforeTheNextIsMade) {
  constexpr int kLayers = 8;
  graph::Program program;
  Tensor x = floats({2, 256});
  for (int layer = 0; layer < kLayers; ++layer)
    x = linear(x, program.inputs.emplace_back(floats({256, 256})));
  const Tensor is_first = floats({}) > 0.0;
  for (const Tensor& gradient : graph::gradients(sum(x), Tensors(program.inputs))) {
    program.updates.push_back(
        {static_cast<int>(program.inputs.size()),
         where(is_first, 0.0, program.inputs.emplace_back(floats({256, 256}))) + gradient});
  }
  for (const Tensor& input : graph::inputs_behind(program.roots())) {
    if (input.size() < 256L * 256) program.inputs.push_back(input);
  }
  const ExecutionPlan plan = make_plan(program, 1);
  EXPECT_LT(plan.arena_size - plan.thread_scratch, 2 * 256 * 256 * 4);
}

TEST(ExecutionPlan, NeedsMemoryLinearInTheLengthForAttention) {
  const auto arena_for = [](std::int64_t length) {
    const Tensors x{floats({1, length, 64})};
    return plan_for(graph::gradients(sum(attention(x[0], x[0], x[0], {})), x)).arena_size;
  };
  EXPECT_LE(arena_for(8192), 8 * arena_for(1024));
}

TEST(Arena, KeepsLiveBlocksApartAndReusesTheRest) {
  std::vector<Block> blocks(200);
  std::int64_t total = 0;
  for (int i = 0; i < 200; ++i) {
    blocks[i] = {random::draw(1, i) % 5000, i, i + static_cast<int>(random::draw(2, i) % 10)};
    total += blocks[i].size;
  }
  EXPECT_LT(place_blocks(blocks), total / 8);
  for (const Block& a : blocks) {
    for (const Block& b : blocks) {
      if (a.first >= b.first || a.last < b.first) continue;
      EXPECT_TRUE(a.offset + a.size <= b.offset || b.offset + b.size <= a.offset);
    }
  }
}

TEST(Backend, RunsOneProgramFromSeveralThreads) {
  const Tensor x = floats({200, 200});
  const auto backend = make_backend(2);
  const auto executable = backend->compile({{x}, {softmax(matmul(x, x) * 1e-3)}});
  const auto buffer = backend->upload(std::vector{counting({200, 200})});
  const auto run = [&] { return backend->download(*executable->run(std::vector{buffer.get()}, {})[0], 0); };
  const Array expected = run();
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 5; ++i) EXPECT_EQ(run(), expected);
    });
  }
}

TEST(OneDnn, MultipliesBlocksOfBf16MatricesInEitherOrientation) {
  if (instruction_set() != "AVX-512")
    GTEST_SKIP() << "oneDNN has bf16 products only on processors with AVX-512";
  const Array values = counting({40, 40}).cast(DType::bf16);
  const Matrix whole{values.bytes().data(), DType::bf16, 40, 40, 40};
  const auto at = [&](const Matrix& m, std::int64_t row, std::int64_t column) {
    return from_bf16(
        static_cast<const std::uint16_t*>(m.data)[row * m.row_stride + column * m.column_stride]);
  };
  for (int form = 0; form < 4; ++form) {
    const Matrix a = (form % 2 == 0 ? whole : whole.transposed()).block(1, 2, 7, 33);
    const Matrix b = (form / 2 == 0 ? whole : whole.transposed()).block(3, 4, 33, 19);
    std::vector<float> c(a.rows * 25);
    multiply_bf16_with_onednn(a, b, c.data(), 25);
    for (std::int64_t i = 0; i < std::ssize(c); ++i) {
      float expected = 0;
      for (std::int64_t k = 0; k < a.columns && i % 25 < b.columns; ++k)
        expected += at(a, i / 25, k) * at(b, k, i % 25);
      ASSERT_EQ(c[i], expected) << "form " << form << " at " << i;
    }
  }
}

}  // namespace
}  // namespace levin::cpu
