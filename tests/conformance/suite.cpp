#include "conformance/suite.hpp"

#include <cmath>

#include "conformance/cases.hpp"
#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"
#include "levin/ops.hpp"

namespace levin::testing {
namespace {

// An element may be off by `own` of its own size, plus `largest` of the largest in its array.
struct Tolerance {
  double own = 0;
  double largest = 0;
};

constexpr Tolerance kRounding{0, 2e-5};
// A value that lies on the border between two bf16 numbers may round either way inside a fused operation.
constexpr Tolerance kOneBf16Step{0, 0x1p-8};

void expect_close(const Array& actual, const Values& expected, Tolerance tolerance) {
  ASSERT_EQ(actual.size(), std::ssize(expected));
  double largest = 1;
  for (const double value : expected)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    const double wanted = actual.dtype() == DType::f32 ? static_cast<float>(expected[i]) : expected[i];
    const double got = actual.at(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const bool exact = actual.dtype() != DType::f32 || !std::isfinite(wanted);
    ASSERT_NEAR(got, wanted, exact ? 0 : tolerance.own * std::abs(wanted) + tolerance.largest * largest)
        << "at " << i;
  }
}

// A compiled program with its inputs on the device.
class Loaded {
 public:
  Loaded(graph::Backend& backend, const graph::Program& program, const std::vector<Array>& values)
      : backend_(backend), executable_(backend.compile(program)) {
    for (const Array& array : values) buffers_.push_back(backend.upload({&array, 1}));
  }

  std::vector<Array> run() {
    std::vector<graph::Buffer*> arguments;
    arguments.reserve(buffers_.size());
    for (const auto& buffer : buffers_) arguments.push_back(buffer.get());
    std::vector<Array> results;
    for (const auto& output : executable_->run(arguments, {}))
      results.push_back(backend_.download(*output, 0));
    return results;
  }

  Array input(int index) { return backend_.download(*buffers_[index], 0); }

 private:
  graph::Backend& backend_;
  std::unique_ptr<graph::Executable> executable_;
  std::vector<graph::BufferPtr> buffers_;
};

enum class Mode : std::uint8_t { forward, with_gradients, with_bf16_products, with_rows_skipped };

Tensors roots_of(const Traced& traced, Mode mode) {
  Tensors roots = traced.outputs;
  if (mode != Mode::forward) std::ranges::copy(traced.gradients(), std::back_inserter(roots));
  return mode == Mode::with_bf16_products ? graph::use_bf16_products(roots) : roots;
}

void check(const BackendUnderTest& under_test, const std::vector<Case>& cases, Mode mode,
           Tolerance tolerance) {
  const auto backend = under_test.make();
  for (const Case& tried : cases) {
    Traced traced(tried);
    Tensors roots = roots_of(traced, mode);
    const auto expected = evaluate(roots, traced.inputs, traced.input_values);
    if (mode == Mode::with_rows_skipped) {
      traced.outputs = graph::skip_unread_rows(traced.outputs);
      roots = roots_of(traced, mode);
    }
    const auto actual = Loaded(*backend, {traced.inputs, roots}, tried.values).run();
    for (std::size_t i = 0; i < roots.size(); ++i) {
      SCOPED_TRACE(tried.name + ", result " + std::to_string(i));
      EXPECT_EQ(actual[i].dtype(), roots[i].dtype());
      EXPECT_EQ(actual[i].shape(), roots[i].shape());
      expect_close(actual[i], expected[i], tolerance);
    }
  }
}

TEST_P(Conformance, EveryGradient) {
  check(GetParam(), differentiable_cases(), Mode::with_gradients, kRounding);
}
TEST_P(Conformance, Products) { check(GetParam(), product_cases(), Mode::with_gradients, kRounding); }
TEST_P(Conformance, Attention) { check(GetParam(), attention_cases(), Mode::with_gradients, kRounding); }
TEST_P(Conformance, RowsAndMoves) { check(GetParam(), row_cases(), Mode::with_gradients, kRounding); }
TEST_P(Conformance, ExactOperations) { check(GetParam(), exact_cases(), Mode::forward, {}); }
TEST_P(Conformance, ExtremeValues) { check(GetParam(), extreme_cases(), Mode::forward, {1e-6, 0}); }

void check_random_graphs(const BackendUnderTest& backend, int first_seed) {
  std::vector<Case> cases(25);
  std::ranges::generate(cases, [seed = first_seed]() mutable { return random_case(seed++); });
  check(backend, cases, Mode::with_rows_skipped, kRounding);
}

// In two parts, which run side by side: they are the longest tests under the sanitizers.
TEST_P(Conformance, RandomGraphs) { check_random_graphs(GetParam(), 0); }
TEST_P(Conformance, MoreRandomGraphs) { check_random_graphs(GetParam(), 25); }

TEST_P(Conformance, VocabularyHead) {
  check(GetParam(), head_cases(), Mode::forward, kRounding);
  check(GetParam(), head_cases(), Mode::with_gradients, kRounding);
}

TEST_P(Conformance, Bf16Products) {
  const auto bare_product = [](const Tensors& x) -> Tensors { return {linear(x[0], x[1])}; };
  check(GetParam(), {{"linear", {uniform({55, 270}, 1), uniform({67, 270}, 2)}, bare_product}},
        Mode::with_bf16_products, kRounding);
  check(GetParam(), {attention_cases()[1], attention_cases()[3], attention_cases()[6], head_cases()[1]},
        Mode::with_bf16_products, kOneBf16Step);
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
}  // namespace levin::testing
