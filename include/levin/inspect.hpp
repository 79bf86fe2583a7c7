#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "levin/model.hpp"
#include "levin/precision.hpp"

#pragma GCC visibility push(default)

/// Looking inside a model. These trace its `loss`, or its `forward` if it has no other.
namespace levin {

struct InspectOptions {
  /// As in a training step, with dropout. No weight changes.
  bool training = false;
  std::uint64_t seed = 0;

  /// Null takes that of the run which trains the model or trained it last. For a model that no run has
  /// trained, it takes what a run on the CPU would choose.
  std::shared_ptr<Precision> precision;
};

struct Inspection {
  /// What the model gave to `watch`, what each layer gave under its path, and "loss". A name that comes again
  /// gets " #2" and so on. The examples are one batch without padding, and their tokens one row.
  NamedArrays values;

  /// The gradient of the loss by each of those that it depends on, and by each parameter.
  NamedArrays gradients;

  /// If a result or a gradient is not finite: the operation with which that began, its line and its layer.
  std::string first_non_finite;
};

/// Runs the model once, on the CPU.
Inspection inspect_model(const Model& model, std::span<const Example> examples,
                         const InspectOptions& options = {});

/// A table of the layers in the order of their use: each one's kind, the shape of its result for this
/// example, and its number of weights. Nothing is computed.
std::string summarize_model(const Model& model, const Example& example);

}  // namespace levin

#pragma GCC visibility pop
