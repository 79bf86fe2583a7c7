#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "levin/parameters.hpp"

namespace levin::nn {

/// What stands behind a parameter's tensor, as the `source` of its input. Threads may share one.
class Parameter {
 public:
  /// How to reach the values while a run holds them.
  struct Loan {
    std::function<Array()> read;
    std::function<void(const Array&)> write;
  };

  Parameter(std::string name, Shape shape, Init init, std::uint64_t seed);

  const std::string& name() const { return name_; }
  const Shape& shape() const { return shape_; }

  Init init() const { return init_; }

  bool frozen() const { return frozen_; }
  void set_frozen(bool frozen) { frozen_ = frozen; }

  /// A running statistic, which its layer updates in the optimizer's place.
  bool is_statistic() const { return is_statistic_; }
  void make_statistic() { is_statistic_ = true; }

  Array get();
  void set(const Array& values);

  /// Grows whenever the values change, so that a run can tell that its copy is old.
  std::uint64_t version() const { return version_; }

  /// For the run that holds the values, after it has changed them with products of this type.
  void note_training(DType products) {
    trained_with_ = products;
    ++version_;
  }
  std::optional<DType> trained_with() const { return trained_with_; }

  /// A hash of the name and the values. That of first values is of how they are made, as their last bits
  /// depend on the processor.
  std::uint64_t fingerprint();

  /// The run that the values have come from, in that run's own terms. `set` and `lend` make it 0.
  std::uint64_t origin() const { return origin_; }
  void set_origin(std::uint64_t origin) { origin_ = origin; }

  /// Throws unless `set` would take these.
  void check(const Array& values) const;

  /// Whether the values take up host memory. First values do not until they are asked for.
  bool is_made() const;

  /// Hands the values to `borrow` and keeps no copy, so that training does not hold the weights twice.
  void lend(const std::function<Loan(const Array&)>& borrow);

  /// Ends the loan, even if the values cannot be read.
  void take_back();

 private:
  const Array& own_values();

  std::string name_;
  Shape shape_;
  Init init_;
  std::uint64_t seed_;
  std::atomic<bool> frozen_ = false;
  std::atomic<bool> is_statistic_ = false;
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<std::uint64_t> origin_ = 0;
  std::atomic<std::optional<DType>> trained_with_;

  mutable std::mutex mutex_;
  std::optional<Array> values_;
  std::optional<Loan> loan_;
  bool lost_ = false;
};

using ParameterPtr = std::shared_ptr<Parameter>;

/// The parameter that feeds an input, or null.
ParameterPtr parameter_of(const Tensor& input);

/// See `Parameters::freeze`.
bool matches(std::string_view pattern, const std::string& path);

}  // namespace levin::nn
