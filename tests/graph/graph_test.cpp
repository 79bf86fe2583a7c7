#include <gmock/gmock.h>

#include <algorithm>

#include "graph/gradient.hpp"
#include "graph/program.hpp"
#include "graph/rewrite.hpp"
#include "levin/losses.hpp"
#include "support/errors.hpp"

namespace levin::graph {
namespace {

using testing::error_from;
using ::testing::StartsWith;
using Tensors = std::vector<Tensor>;

Tensor floats(Shape shape) { return input("x", {DType::f32, std::move(shape)}); }

std::int64_t count(Op op, const Tensors& roots) {
  return std::ranges::count(nodes_behind(roots), op, [](const NodePtr& node) { return node->op; });
}

TEST(Operations, NameThemselvesAndTheShapesWhenTheyRefuse) {
  EXPECT_THAT(error_from<InputError>([] {
                floats({2, 3}) + floats({4});
              }),
              StartsWith("add cannot take f32[2, 3] and f32[4]: their shapes do not broadcast (at "));
  EXPECT_THAT(
      error_from<InputError>([] {
        matmul(floats({2, 3}), floats({4, 5}));
      }),
      StartsWith("matmul cannot take f32[2, 3] and f32[4, 5]: it needs [..., m, k] and [..., k, n] (at "));
  EXPECT_THAT(error_from<InputError>([] {
                reshape(floats({6}), {4, -1});
              }),
              StartsWith("reshape cannot take f32[6]: its elements do not make [4, -1] (at "));
  EXPECT_THAT(error_from<InputError>([] { sum(floats({6}), 1); }),
              StartsWith("sum cannot take f32[6]: it has no axis 1 (at "));
}

TEST(Operations, RefuseWrongArguments) {
  const Tensor x = floats({2, 4, 6});
  EXPECT_THROW(relu(Tensor()), InputError);
  EXPECT_THROW(take(x, x), InputError);
  EXPECT_THROW(x & x, InputError);
  EXPECT_THROW(transpose(x, {0, 0, 1}), InputError);
  EXPECT_THROW(slice(x, 1, 3, 5), InputError);
  EXPECT_THROW(concatenate({x, floats({2, 4})}, 0), InputError);
  EXPECT_THROW(dropout(x, 1.0, 1U), InputError);
  EXPECT_THROW(attention(x, x, x, {.heads = 4}), InputError);
  EXPECT_THROW(attention(x, x, x, {.window = -1}), InputError);
  EXPECT_THROW(attention(x, x, x, {.bias = full({1, 2}, 0)}), InputError);
  EXPECT_THROW(attention(x, x, x, {.rotary_base = 10, .positions = arange(2)}), InputError);
  EXPECT_THROW(attention(x, x, x, {.heads = 2, .dropout = 0.1}), InputError);
  EXPECT_THROW(cross_entropy(x, arange(2)), InputError);
  EXPECT_THROW(mse_loss(floats({4, 1}), floats({4})), InputError);
  EXPECT_THROW(top_k(x, 7), InputError);
  EXPECT_THROW(pad(x, 1, -1, 0), InputError);
  EXPECT_THROW(conv1d(x, floats({3, 5, 2})), InputError);
  EXPECT_THROW(conv1d(x, floats({3, 4, 7})), InputError);
  EXPECT_THROW(conv1d(x, floats({3, 4, 2}), {}, {.stride = 0}), InputError);
  EXPECT_THROW(conv2d(x, floats({3, 4, 2})), InputError);
  EXPECT_THROW(max_pool1d(x, 2, {.padding = 2}), InputError);
}

TEST(Operations, PromoteTypes) {
  EXPECT_EQ((arange(2) + 1).dtype(), DType::i32);
  EXPECT_EQ((arange(2) * 0.5).dtype(), DType::f32);
  EXPECT_EQ((arange(2) / 2).dtype(), DType::f32);
  EXPECT_EQ(sum(arange(2) > 0).dtype(), DType::i32);
  EXPECT_EQ(square(cast(floats({2}), DType::bf16)).dtype(), DType::f32);
}

TEST(Graph, FreesADeepChainWithoutRecursion) {
  Tensor x = floats({});
  const std::weak_ptr<const Node> first = Access::node(x);
  for (int i = 0; i < 100'000; ++i) x = stop_gradient(x);
  x = Tensor();
  EXPECT_TRUE(first.expired());
}

TEST(Gradients, AreAbsentWhereNothingFlows) {
  const Tensors sources{floats({3}), floats({3}), floats({3}), floats({3})};
  const auto result = gradients(sum(sources[0] * stop_gradient(sources[1]) + (sources[2] > 0.0)), sources);
  EXPECT_TRUE(result[0].defined());
  EXPECT_TRUE(std::none_of(result.begin() + 1, result.end(), [](const Tensor& x) { return x.defined(); }));
}

TEST(Simplify, ComputesTheLogitsOnceUnlessTheGradientNeedsTheLoss) {
  const Tensors sources{floats({5, 3}), floats({7, 3})};
  const Tensor loss = linear_cross_entropy(sources[0], sources[1], {}, arange(5)).loss;
  const auto forward_passes = [&](const Tensor& objective) {
    Tensors roots = gradients(objective, sources);
    roots.push_back(objective);
    roots = simplify(use_bf16_products(roots));
    EXPECT_EQ(count(Op::linear_cross_entropy_gradient, roots), 1);
    return count(Op::linear_cross_entropy, roots);
  };
  EXPECT_EQ(forward_passes(sum(loss) * 0.2), 0);
  EXPECT_EQ(forward_passes(sum(square(loss))), 1);
}

TEST(Simplify, LeavesStoredBf16AsItIsForProducts) {
  const Tensor weight = cast(input("weight", {DType::bf16, {4, 4}}), DType::f32);
  const Tensors roots = simplify(use_bf16_products(Tensors{matmul(weight, weight)}));
  EXPECT_EQ(count(Op::convert, roots), 0);
}

TEST(KeepChannelsLast, LeavesNoTransposeBetweenConvolutions) {
  const Tensor weight = floats({4, 4, 3, 3});
  Tensor x = conv2d(floats({2, 4, 8, 8}), weight, {}, {.padding = 1});
  x = max_pool2d(relu(x * floats({4, 1, 1}) + conv2d(gelu(x), weight, {}, {.padding = 1})), 2);
  const Tensors roots = keep_channels_last(Tensors{mean(mean(conv2d(x, weight), 3), 2)});
  const auto moves_data = [](const NodePtr& node) {
    return node->op == Op::transpose && node->operands[0].size() > 4;
  };
  EXPECT_EQ(std::ranges::count_if(nodes_behind(roots), moves_data), 1);  // That of the input.
}

TEST(Program, RefusesAnInputThatNothingFeeds) {
  const Program program{.outputs = {input("stray", {}) + 1.0}};
  EXPECT_NE(error_from([&] { program.validate(); }).find("'stray'"), std::string::npos);
}

}  // namespace
}  // namespace levin::graph
