#include "nn/parameter.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/listing.hpp"
#include "core/random.hpp"
#include "graph/internal_ops.hpp"
#include "graph/node.hpp"

namespace levin::nn {
namespace {

constexpr int kQuantileBits = 10;
constexpr int kFractionBits = 32 - kQuantileBits;
using Quantiles = std::array<float, (1 << kQuantileBits) + 1>;

// With no tails, the inverse distribution function is smooth enough to interpolate, to about 1e-5.
Quantiles truncated_normal_quantiles() {
  constexpr double kBound = 2 / std::numbers::sqrt2;
  Quantiles quantiles{};
  double x = -kBound;
  for (std::size_t i = 0; i < quantiles.size(); ++i) {
    const double target = std::erf(kBound) * (2 * static_cast<double>(i) / (quantiles.size() - 1) - 1);
    for (int newton = 0; newton < 4; ++newton) {
      x -= (std::erf(x) - target) * std::exp(x * x) / (2 * std::numbers::inv_sqrtpi);
    }
    quantiles[i] = static_cast<float>(x * std::numbers::sqrt2);
  }
  return quantiles;
}

float truncated_normal(const Quantiles& quantiles, std::uint32_t bits) {
  const std::uint32_t cell = bits >> kFractionBits;
  const float fraction = static_cast<float>(bits & ((1U << kFractionBits) - 1)) / (1U << kFractionBits);
  return quantiles[cell] + fraction * (quantiles[cell + 1] - quantiles[cell]);
}

float uniform(std::uint32_t bits) { return static_cast<float>(static_cast<std::int32_t>(bits)) * 0x1p-31F; }

Array first_values(const Shape& shape, Init init, std::uint64_t seed) {
  static const Quantiles kQuantiles = truncated_normal_quantiles();
  Array array(DType::f32, shape);
  if (init.scale == 0) return array;
  const auto scale = static_cast<float>(init.scale);
  std::uint64_t index = 0;
  const auto next_bits = [&] { return static_cast<std::uint32_t>(random::draw64(seed, index++)); };
  for (float& value : array.mutable_values<float>()) {
    switch (init.kind) {
      case Init::Kind::constant: value = scale; break;
      case Init::Kind::uniform: value = scale * uniform(next_bits()); break;
      case Init::Kind::truncated_normal: value = scale * truncated_normal(kQuantiles, next_bits()); break;
    }
  }
  return array;
}

}  // namespace

Parameter::Parameter(std::string name, Shape shape, Init init, std::uint64_t seed)
    : name_(std::move(name)),
      shape_(std::move(shape)),
      init_(init),
      seed_(random::draw64(seed, random::hash_name(name_))) {}

const Array& Parameter::own_values() {
  if (lost_)
    fail("the values of {} were lost with the device or the workers that held them: load them from a file",
         name_);
  if (!values_) values_ = first_values(shape_, init_, seed_);
  return *values_;
}

Array Parameter::get() {
  const std::lock_guard lock(mutex_);
  return loan_ ? loan_->read().cast(DType::f32) : own_values();
}

void Parameter::check(const Array& values) const {
  if (!graph::is_float(values.dtype()) || values.shape() != shape_) {
    refuse("the parameter {} is f32{}, and cannot take {}{}", name_, to_string(shape_),
           to_string(values.dtype()), to_string(values.shape()));
  }
}

void Parameter::set(const Array& values) {
  check(values);
  const std::lock_guard lock(mutex_);
  if (loan_) {
    loan_->write(values);
  } else {
    values_ = values.cast(DType::f32);
  }
  lost_ = false;
  origin_ = 0;
  ++version_;
}

std::uint64_t Parameter::fingerprint() {
  if (version_ > 0) return fingerprint_of({{name_, get()}});
  const bool is_random = init_.kind != Init::Kind::constant && init_.scale != 0;
  return checksum(fmt::format("{} {} {:.7g} {}", name_, static_cast<int>(init_.kind), init_.scale,
                              is_random ? seed_ : 0));
}

bool Parameter::is_made() const {
  const std::lock_guard lock(mutex_);
  return values_.has_value();
}

void Parameter::lend(const std::function<Loan(const Array&)>& borrow) {
  const std::lock_guard lock(mutex_);
  if (loan_) refuse("another run is training the parameter {}: close that run first", name_);
  loan_ = borrow(own_values());
  values_.reset();
  origin_ = 0;
}

void Parameter::take_back() {
  const std::lock_guard lock(mutex_);
  const std::optional<Loan> loan = std::exchange(loan_, std::nullopt);
  if (!loan) return;
  lost_ = true;  // stays so if the read throws
  values_ = loan->read().cast(DType::f32);
  lost_ = false;
}

ParameterPtr parameter_of(const Tensor& input) {
  const auto* parameter = std::any_cast<ParameterPtr>(&graph::node_of(input).source);
  return parameter != nullptr ? *parameter : nullptr;
}

bool matches(std::string_view pattern, const std::string& path) {
  const std::string whole(pattern);
  return matches_glob(whole, path) || matches_glob(whole + ".*", path);
}

}  // namespace levin::nn
