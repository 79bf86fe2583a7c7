#include "conformance/suite.hpp"

#include <algorithm>
#include <cmath>

#include "conformance/checks.hpp"
#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"
#include "levin/ops.hpp"

namespace levin::testing {
namespace {

using namespace conformance;

void expect_close(const Array& actual, const Values& expected, Tolerance tolerance) {
  EXPECT_EQ(difference(actual, expected, tolerance), "");
}

TEST_P(Cases, AgreeWithTheReference) {
  const auto& [backend, group] = GetParam();
  EXPECT_EQ(groups()[group].run(*backend.make()).failures, std::vector<std::string>());
}

TEST_P(Conformance, CoarseGelu) {
  std::vector<float> points{-100, 100};
  for (int i = -700; i <= 700; ++i) points.push_back(static_cast<float>(i) / 100);
  const Traced traced({"", {points}, [](const Tensors& x) -> Tensors { return {gelu(x[0])}; }});
  const Tensors roots = roots_of(traced, Mode::with_bf16_products);
  const auto backend = GetParam().make();
  const auto found = Loaded(*backend, {traced.inputs, roots}, {points}).run();
  const auto expected = evaluate(roots, traced.inputs, traced.input_values);
  for (std::int64_t i = 0; i < std::ssize(points); ++i) {
    ASSERT_NEAR(found[0].at(i), expected[0][i], 1.5e-4 + 1e-6 * std::abs(expected[0][i])) << points[i];
    ASSERT_NEAR(found[1].at(i), expected[1][i], 3e-4) << points[i];
  }
}

// Each row has a size of its own, and a value 40 times its others that no weight reads. Without the rotation,
// those others would be left with three levels a side, and the error would be a sixth.
TEST_P(Conformance, Int8Products) {
  constexpr std::int64_t kRows = 40, kDepth = 200, kColumns = 70;
  std::vector values{uniform({kRows, kDepth}, 1), uniform({kColumns, kDepth}, 2)};
  const std::span x = values[0].mutable_values<float>();
  for (std::int64_t i = 0; i < std::ssize(x); ++i)
    x[i] = std::ldexp(i % kDepth == 5 ? 40 : x[i], static_cast<int>(i / kDepth) - 20);
  for (std::int64_t row = 0; row < kColumns; ++row) values[1].mutable_values<float>()[row * kDepth + 5] = 0;
  std::fill_n(x.begin(), kDepth, 0.0F);
  x[2 * kDepth - 1] = std::nanf("");

  const Traced traced({"", values, [](const Tensors& in) -> Tensors {
                         return {linear(in[0], in[1]), graph::int8_product(in[0], in[1], true)};
                       }});
  const auto backend = GetParam().make();
  const auto found = Loaded(*backend, {traced.inputs, traced.outputs, {}, {traced.inputs[1]}}, values).run();
  EXPECT_EQ(found[1].at(0), 0);
  EXPECT_TRUE(std::isnan(found[1].at(kColumns)));
  double error = 0;
  double total = 0;
  for (std::int64_t i = 2 * kColumns; i < kRows * kColumns; ++i) {
    const double unit = std::ldexp(1, static_cast<int>(i / kColumns) - 20);
    error += std::pow((found[1].at(i) - found[0].at(i)) / unit, 2);
    total += std::pow(found[0].at(i) / unit, 2);
  }
  EXPECT_LT(std::sqrt(error / total), 0.08);  // Half of that, but for the 7-bit weights of x86 without VNNI.
}

TEST_P(Conformance, UpdatesReadOldValuesAndSpareTheCallersArrays) {
  const auto function = [](const Tensors& x) -> Tensors {
    const Tensor first_row = slice(x[2], 0, 0, 1);
    return {
        x[1], x[0], x[2] * 0.5 + first_row, tanh(matmul(x[3], x[3])) + x[3], x[4] + 1, x[0] + x[2] + x[4]};
  };
  const Shape shape{37, 37};
  const Case tried{
      "",
      {uniform(shape, 1), uniform(shape, 2), uniform(shape, 3), uniform(shape, 4, 0, 0.1F), Array(3)},
      function};
  const Traced traced(tried);
  graph::Program program{traced.inputs, {traced.outputs.back(), traced.inputs[2]}};
  for (int i = 0; i < 5; ++i) program.updates.push_back({i, traced.outputs[i]});

  const auto backend = GetParam().make();
  Loaded loaded(*backend, program, tried.values);
  std::vector<Values> state = traced.input_values;
  for (int step = 0; step < 3; ++step) {
    const auto outputs = loaded.run();
    expect_close(outputs[1], state[2], kRounding);
    state = evaluate(traced.outputs, traced.inputs, state);
    expect_close(outputs[0], state.back(), kRounding);
    for (int i = 0; i < 5; ++i) expect_close(loaded.input(i), state[i], kRounding);
  }
  EXPECT_EQ(tried.values[2], uniform(shape, 3));
}

}  // namespace

::testing::internal::ParamGenerator<std::size_t> each_group() {
  return ::testing::Range<std::size_t>(0, groups().size());
}

std::string name_of_cases(const ::testing::TestParamInfo<Cases::ParamType>& info) {
  std::string name = std::get<0>(info.param).name + '_' + groups()[std::get<1>(info.param)].name;
  std::ranges::replace(name, ' ', '_');
  return name;
}

}  // namespace levin::testing
