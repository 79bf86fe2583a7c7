#include "conformance/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "graph/rewrite.hpp"
#include "levin/error.hpp"
#include "levin/ops.hpp"

namespace levin::conformance {
namespace {

// A value that lies on the border between two bf16 numbers may round either way inside a fused operation.
constexpr Tolerance kOneBf16Step{0, 0x1p-8};
// Where a device rounds results and values on the way that the reference does not.
constexpr Tolerance kSomeBf16Steps{0, 0x1p-6};

constexpr Tolerance kSomeF16Steps{0, 0x1p-9};

void run_case(graph::Backend& backend, const Case& tried, Mode mode, Tolerance tolerance,
              Outcome& outcome) try {
  Traced traced(tried);
  Tensors roots = roots_of(traced, mode);
  const auto expected = evaluate(roots, traced.inputs, traced.input_values);
  if (mode == Mode::with_rows_skipped) {
    traced.outputs = graph::skip_unread_rows(graph::keep_channels_last(traced.outputs));
    roots = roots_of(traced, mode);
  }
  Loaded loaded(backend, {traced.inputs, roots}, tried.values);
  if (outcome.cudnn_refusal.empty()) outcome.cudnn_refusal = loaded.executable().refusal_of_flash_attention();
  const std::vector<Array> actual = loaded.run();
  for (std::size_t i = 0; i < roots.size(); ++i) {
    const bool has_its_type = actual[i].dtype() == roots[i].dtype() && actual[i].shape() == roots[i].shape();
    const std::string found =
        has_its_type ? difference(actual[i], expected[i], tolerance) : "has another type";
    if (!found.empty()) fail("result {} {}", i, found);
  }
} catch (const Error& error) {
  outcome.failures.push_back(tried.name + ": " + error.what());
}

std::function<std::vector<Case>()> random_cases(int first_seed) {
  return [first_seed] {
    std::vector<Case> cases(25);
    std::ranges::generate(cases, [seed = first_seed]() mutable { return random_case(seed++); });
    return cases;
  };
}

std::vector<Case> bare_product_cases() {
  return {{"linear", {uniform({55, 270}, 1), uniform({67, 270}, 2)}, [](const Tensors& x) -> Tensors {
             return {linear(x[0], x[1])};
           }}};
}

std::vector<Case> fused_product_cases() {
  const std::vector<Case> attention = attention_cases();
  return {attention[1], attention[3], attention[6], head_cases()[1]};
}

std::vector<Case> f16_cases() {
  return {bare_product_cases()[0], attention_cases()[1], head_cases()[1], convolution_cases()[2]};
}

}  // namespace

std::string difference(const Array& actual, const Values& expected, Tolerance tolerance) {
  if (actual.size() != std::ssize(expected))
    return fmt::format("has {} elements, not {}", actual.size(), expected.size());
  double largest = 1;
  for (const double value : expected)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  std::string worst;
  double most_excess = 0;
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    const double wanted = actual.dtype() == DType::f32 ? static_cast<float>(expected[i]) : expected[i];
    const double got = actual.at(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const bool exact = actual.dtype() != DType::f32 || !std::isfinite(wanted);
    const double allowed = exact ? 0 : tolerance.own * std::abs(wanted) + tolerance.largest * largest;
    const double excess = std::isnan(got - wanted) ? INFINITY : std::abs(got - wanted) - allowed;
    if (excess <= most_excess) continue;
    most_excess = excess;
    worst = fmt::format("is {:.9g} at {}, and should be within {:.2g} of {:.9g}", got, i, allowed, wanted);
  }
  return worst;
}

Loaded::Loaded(graph::Backend& backend, const graph::Program& program, const std::vector<Array>& values)
    : backend_(backend), executable_(backend.compile(program)) {
  for (const Array& array : values) buffers_.push_back(backend.upload({&array, 1}));
}

std::vector<Array> Loaded::run() {
  std::vector<graph::Buffer*> arguments;
  arguments.reserve(buffers_.size());
  for (const auto& buffer : buffers_) arguments.push_back(buffer.get());
  std::vector<Array> results;
  for (const auto& output : executable_->run(arguments, {})) results.push_back(backend_.download(*output, 0));
  return results;
}

Tensors roots_of(const Traced& traced, Mode mode) {
  Tensors roots = traced.outputs;
  if (mode != Mode::forward) std::ranges::copy(traced.gradients(), std::back_inserter(roots));
  if (mode == Mode::with_f16_products) return graph::use_f16_products(roots);
  return mode == Mode::with_bf16_products ? graph::use_bf16_products(roots) : roots;
}

Tolerance Group::tolerance_with_rounded_products() const {
  return mode == Mode::with_bf16_products && tolerance.largest >= kOneBf16Step.largest ? kSomeBf16Steps
                                                                                       : tolerance;
}

Outcome Group::run(graph::Backend& backend) const {
  const Tolerance allowed = backend.traits().is_memory_bound ? tolerance_with_rounded_products() : tolerance;
  Outcome outcome;
  for (const Case& tried : cases()) run_case(backend, tried, mode, allowed, outcome);
  return outcome;
}

Group flash_attention_group() {
  return {"attention without dropout in bf16", flash_attention_cases, Mode::with_bf16_products,
          kSomeBf16Steps};
}

std::vector<Group> groups() {
  return {{"every gradient", differentiable_cases, Mode::with_gradients, kRounding},
          {"products", product_cases, Mode::with_gradients, kRounding},
          {"attention", attention_cases, Mode::with_gradients, kRounding},
          {"rows and moves", row_cases, Mode::with_gradients, kRounding},
          {"convolution and recurrence", layer_cases, Mode::with_rows_skipped, kRounding},
          {"exact operations", exact_cases, Mode::forward, {}},
          {"extreme values", extreme_cases, Mode::forward, {1e-6, 0}},
          {"sampling", sampling_cases, Mode::with_gradients, kRounding},
          // In two parts, which the tests run side by side.
          {"random graphs", random_cases(0), Mode::with_rows_skipped, kRounding},
          {"more random graphs", random_cases(25), Mode::with_rows_skipped, kRounding},
          {"the word head", head_cases, Mode::forward, kRounding},
          {"the word head with gradients", head_cases, Mode::with_gradients, kRounding},
          {"products in bf16", bare_product_cases, Mode::with_bf16_products, kRounding},
          {"fused products in bf16", fused_product_cases, Mode::with_bf16_products, kOneBf16Step},
          {"convolutions in bf16", convolution_cases, Mode::with_bf16_products, kRounding},
          {"products in f16", f16_cases, Mode::with_f16_products, kSomeF16Steps},
          flash_attention_group()};
}

}  // namespace levin::conformance
