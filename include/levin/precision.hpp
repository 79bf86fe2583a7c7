#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "levin/array.hpp"

#pragma GCC visibility push(default)

namespace levin {

/// Each is `f32` or `bf16`, and products may be `f16`, with a dynamic scale on the loss. Sums, norms, losses
/// and the optimizer's arithmetic are always in 32 bits.
struct TypePolicy {
  DType products = DType::f32;  ///< The inputs of matrix products.
  DType storage = DType::f32;   ///< Weights and optimizer state. `bf16` is rounded stochastically.

  /// For inference alone: products by weights take 8-bit integers, but for the model's last. The others
  /// then take `bf16` where the hardware computes in it.
  bool int8 = false;
};

/// The types of a run. Derive from it to do something when a run begins and ends.
class Precision {
 public:
  Precision(std::string name, TypePolicy types);
  virtual ~Precision() = default;

  const std::string& name() const { return name_; }
  const TypePolicy& types() const { return types_; }

  /// Runs before any device is opened.
  virtual void setup() {}

  /// Runs once after the devices are closed, however the run ended, unless `setup` threw.
  virtual void teardown() {}

 private:
  std::string name_;
  TypePolicy types_;
};

/// "32", "bf16-mixed", "bf16-true", "16-mixed" or "int8". "auto" gives null, which leaves the choice to the
/// run.
std::shared_ptr<Precision> precision_named(std::string_view name);

}  // namespace levin

#pragma GCC visibility pop
