#include "conformance/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/machine.hpp"
#include "core/thread_pool.hpp"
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

// A compile takes several cores at times, and hundreds of megabytes.
constexpr int kMostCompiles = 8;

// One case: first compiled, which any thread may do beside others, and then run.
class Attempt {
 public:
  void compile(graph::Backend& backend, const Case& tried, Mode mode) try {
    Traced traced(tried);
    roots_ = roots_of(traced, mode);
    expected_ = evaluate(roots_, traced.inputs, traced.input_values);
    if (mode == Mode::with_rows_skipped) {
      traced.outputs = graph::skip_unread_rows(graph::keep_channels_last(traced.outputs));
      roots_ = roots_of(traced, mode);
    }
    loaded_.emplace(backend, graph::Program{traced.inputs, roots_}, tried.values);
  } catch (const Error& error) {
    refusal_ = error.what();
  }

  std::string cudnn_refusal() const {
    return loaded_ ? loaded_->executable().refusal_of_flash_attention() : "";
  }

  // What is wrong, or nothing.
  std::string run(Tolerance tolerance) try {
    if (!loaded_) return refusal_;
    const std::vector<Array> actual = loaded_->run();
    for (std::size_t i = 0; i < roots_.size(); ++i) {
      const bool has_its_type =
          actual[i].dtype() == roots_[i].dtype() && actual[i].shape() == roots_[i].shape();
      const std::string found =
          has_its_type ? difference(actual[i], expected_[i], tolerance) : "has another type";
      if (!found.empty()) return fmt::format("result {} {}", i, found);
    }
    return {};
  } catch (const Error& error) {
    return error.what();
  }

 private:
  Tensors roots_;
  std::vector<Values> expected_;
  std::optional<Loaded> loaded_;
  std::string refusal_;
};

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
  const std::vector<Case> all = cases();
  std::vector<Attempt> attempts(all.size());
  // On a GPU, compiling is nearly all of the time. Runs stay in turn, so that a device's error has one case.
  ThreadPool(backend.traits().compiles_slowly ? std::min(usable_cores(), kMostCompiles) : 1)
      .for_each(std::ssize(all), [&](std::int64_t i, int) { attempts[i].compile(backend, all[i], mode); });
  Outcome outcome;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (outcome.cudnn_refusal.empty()) outcome.cudnn_refusal = attempts[i].cudnn_refusal();
    if (const std::string fault = attempts[i].run(allowed); !fault.empty())
      outcome.failures.push_back(all[i].name + ": " + fault);
  }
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
