#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conformance/cases.hpp"
#include "graph/backend.hpp"

/// The cases that every back end must compute as the reference does: in the tests, and in `levin check`.
namespace levin::conformance {

/// An element may be off by `own` of its own size, plus `largest` of the largest in its array.
struct Tolerance {
  double own = 0;
  double largest = 0;
};

inline constexpr Tolerance kRounding{0, 2e-5};

/// Describes the element that is furthest off, or gives nothing if all are close.
std::string difference(const Array& actual, const Values& expected, Tolerance tolerance);

/// A compiled program with its inputs on the device.
class Loaded {
 public:
  Loaded(graph::Backend& backend, const graph::Program& program, const std::vector<Array>& values);

  std::vector<Array> run();
  const graph::Executable& executable() const { return *executable_; }
  Array input(int index) { return backend_.download(*buffers_[index], 0); }

 private:
  graph::Backend& backend_;
  std::unique_ptr<graph::Executable> executable_;
  std::vector<graph::BufferPtr> buffers_;
};

enum class Mode : std::uint8_t {
  forward,
  with_gradients,
  with_bf16_products,
  with_rows_skipped,
  with_f16_products
};

Tensors roots_of(const Traced& traced, Mode mode);

struct Outcome {
  std::vector<std::string> failures;  ///< A line for each case that is wrong, or that the back end refuses.
  std::string cudnn_refusal;          ///< Why a case that was to have cuDNN's attention has none.
};

struct Group {
  std::string name;
  std::function<std::vector<Case>()> cases;
  Mode mode = Mode::forward;
  Tolerance tolerance;

  /// The same on a device whose products give `bf16`, attention's scores among them.
  Tolerance tolerance_with_rounded_products() const;

  /// The back end must have one replica.
  Outcome run(graph::Backend& backend) const;
};

std::vector<Group> groups();

/// The one of those whose attention a GPU gives to cuDNN.
Group flash_attention_group();

}  // namespace levin::conformance
