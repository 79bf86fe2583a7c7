// What holds in the reference evaluator holds for every back end that agrees with it.

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "conformance/cases.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/op_rules.hpp"
#include "graph/rewrite.hpp"

namespace levin::testing {
namespace {

using namespace conformance;

Values value_of(const Tensor& x) { return evaluate({&x, 1}, {}, {})[0]; }

TEST(Gradients, MatchFiniteDifferences) {
  constexpr double kStep = 1e-6;
  for (const Case& tried : differentiable_cases()) {
    Traced traced(tried);
    const auto gradients = evaluate(traced.gradients(), traced.inputs, traced.input_values);
    const Tensors objective = graph::decompose(Tensors{traced.objective()});
    for (std::size_t input = 0; input < gradients.size(); ++input) {
      if (traced.inputs[input].dtype() != DType::f32) continue;
      for (std::size_t i = 0; i < gradients[input].size(); ++i) {
        const auto shifted_by = [&](double shift) {
          auto values = traced.input_values;
          values[input][i] += shift;
          return evaluate(objective, traced.inputs, values)[0][0];
        };
        const double slope = (shifted_by(kStep) - shifted_by(-kStep)) / (2 * kStep);
        ASSERT_NEAR(gradients[input][i], slope, 1e-7 * (1 + std::abs(slope)))
            << tried.name << ", input " << input;
      }
    }
  }
}

TEST(Gradients, AreCheckedForEveryOperationThatHasOne) {
  using graph::Op;
  std::set<Op> seen{
      Op::bitcast,    Op::shift_right, Op::bit_and,     Op::bit_or,          Op::bit_xor,
      Op::less_equal, Op::quantize,    Op::int8_matmul, Op::flash_attention, Op::flash_attention_gradient,
      Op::after};  // these have none
  for (const Case& tried : differentiable_cases()) {
    const Traced traced(tried);
    for (const Tensors& roots : {traced.outputs, traced.gradients()}) {
      for (const auto& node : graph::nodes_behind(roots)) seen.insert(node->op);
    }
  }
  for (const Op op : graph::kAllOps) EXPECT_TRUE(seen.contains(op)) << name_of(op);
}

// With the test above, each rule and kernel of each operation is then run on every back end.
TEST(Operations, EachHasItsRules) {
  for (const graph::Op op : graph::kAllOps) {
    const graph::OpRules& rules = graph::rules_of(op);
    EXPECT_NE(rules.gradient == nullptr, rules.joint_gradients == nullptr) << name_of(op);
    EXPECT_NE(rules.keys, nullptr) << name_of(op);
    EXPECT_EQ(rules.product_operands.empty(), rules.flops == nullptr) << name_of(op);
  }
}

TEST(SkipUnreadRows, SavesWorkAndChangesNoResult) {
  const Case tried{
      "",
      {uniform({2, 8, 4}, 1), uniform({4, 4}, 2), uniform({4}, 3), integers({3}, 4, 0, 16),
       integers({2}, 5, 0, 16)},
      [](const Tensors& x) -> Tensors {
        const Tensor tokens = graph::with_keys(x[0], graph::mix(reshape(arange(16) + 1, {2, 8})));
        const Tensor mixed = attention(tokens, tokens, linear(tokens, x[1]), {.heads = 2});
        const Tensor hidden =
            layer_norm(dropout(linear(mixed, x[1], x[2]), 0.3, 5U) + tokens, x[2], x[2], 1e-5);
        const Tensor rows = reshape(gelu(linear(hidden, x[1], x[2])) + hidden, {16, 4});
        return {take(rows, x[3]), take(rows, x[4])};
      }};
  const Traced dense(tried);
  Traced sparse = dense;
  sparse.outputs = graph::skip_unread_rows(dense.outputs);

  const auto product_rows = [](const Traced& traced) {
    std::int64_t rows = 0;
    for (const auto& node : graph::nodes_behind(traced.outputs)) {
      if (node->op == graph::Op::matmul) rows += node->results[0].shape[0];
    }
    return rows;
  };
  EXPECT_EQ(product_rows(dense), 3 * 16);
  EXPECT_EQ(product_rows(sparse), 16 + 2 * 5);

  const auto run = [](const Traced& traced, const Tensors& roots) {
    return evaluate(roots, traced.inputs, traced.input_values);
  };
  EXPECT_EQ(run(sparse, sparse.outputs), run(dense, dense.outputs));
  const auto expected = run(dense, dense.gradients());
  const auto actual = run(sparse, sparse.gradients());
  for (std::size_t input = 0; input < expected.size(); ++input) {
    for (std::size_t i = 0; i < expected[input].size(); ++i)
      EXPECT_NEAR(actual[input][i], expected[input][i], 1e-12);
  }
}

TEST(Dropout, DropsAtItsRateAndIndependentlyForEachSeed) {
  const Tensor ones = graph::with_keys(full({200, 200}, 1), cast(arange(200) + 1, DType::u32));
  const Tensor first = equal(dropout(ones, 0.1, 1U), 0.0);
  const Tensor second = equal(dropout(ones, 0.1, 2U), 0.0);
  EXPECT_NEAR(value_of(sum(first))[0], 4000, 240);  // four standard deviations
  EXPECT_NEAR(value_of(sum(first & second))[0], 400, 80);
  EXPECT_NEAR(value_of(sum(slice(first, 0, 0, 199) & slice(first, 0, 1, 200)))[0], 398, 80);
  EXPECT_NEAR(value_of(sum(dropout(ones, 0.1, 1U)))[0], 40000, 270);
}

TEST(Keys, KeepAnExamplesMasksAndPaddingThroughAnyLayout) {
  // The masks of the example with key 7, when it lies at `place` in a batch with `keys`.
  const auto masks = [](const std::vector<std::uint32_t>& keys, std::int64_t place) {
    const std::int64_t count = std::ssize(keys);
    const Tensor x = graph::with_keys(full({count, 3, 8}, 1), constant(keys));
    const Tensor flat = reshape(linear(x, full({8, 8}, 1)), {count * 3, 8});
    const Tensor turned = transpose(reshape(flat, {count, 3, 2, 4}), {0, 2, 1, 3});
    const Tensor joined = concatenate({sum(turned, 3), max(turned, 3)}, 2);
    EXPECT_EQ(value_of(sum(graph::is_real(joined)))[0], 12 * (count - std::ranges::count(keys, 0U)));
    return value_of(slice(dropout(joined, 0.5, 3U), 0, place, place + 1));
  };
  EXPECT_EQ(masks({7}, 0), masks({4, 0, 7, 9}, 2));
  EXPECT_NE(masks({7}, 0), masks({4, 0, 7, 9}, 3));
}

TEST(StochasticRounding, KeepsTheMeanOfWhatNearestWouldLose) {
  const Tensor values = full({100, 100}, 1 + 0x1p-10);
  EXPECT_EQ(value_of(sum(cast(values * 1.0, DType::bf16)))[0], 10000);
  EXPECT_NEAR(value_of(sum(graph::round_stochastically(values, 1U)))[0], 10000 * (1 + 0x1p-10), 1.0);
}

}  // namespace
}  // namespace levin::testing
