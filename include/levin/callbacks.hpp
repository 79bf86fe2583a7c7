#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>

#include "levin/callback.hpp"

#pragma GCC visibility push(default)

/// The built-in callbacks that a run has only if they are listed in `TrainerOptions::callbacks`. Checkpoints,
/// the logs in the output folder, the time limit and the guard against non-finite losses follow from the
/// other options. A stream must outlive the runs that write to it.
namespace levin {

enum class ProgressStyle : std::uint8_t {
  automatic,  ///< A bar if the stream is a standard one that goes to a terminal.
  bar,        ///< One line that is redrawn in place.
  lines,      ///< A plain line for each logged step.
};

/// Prints what the run computes on and why, its messages, and its loss, speed and time left.
std::shared_ptr<Callback> show_progress(std::ostream& stream, ProgressStyle style = ProgressStyle::automatic);

/// Prints the number of weights in each part of the model, down to `depth` levels of their paths.
std::shared_ptr<Callback> show_model_summary(std::ostream& stream, int depth = 2);

struct EarlyStopping {
  Monitor monitor;
  /// How many validations in a row may fail to improve on the best one.
  int patience = 3;
  /// A gain counts as an improvement only if it is larger than this.
  double min_delta = 0;
};

std::shared_ptr<Callback> stop_early(EarlyStopping rule);

struct Plateau {
  Monitor monitor;
  /// The rate is multiplied by `factor` after this many validations in a row that fail to improve on the
  /// best.
  int patience = 3;
  double factor = 0.1;
  /// As in `EarlyStopping`.
  double min_delta = 0;
  /// The rate falls no lower than this share of what it would otherwise be.
  double min_factor = 0;
};

std::shared_ptr<Callback> lower_rate_on_plateau(Plateau rule);

/// Times each operation of the training steps after the first, and prints a table when the run ends. If
/// `trace` is given, the first `traced_steps` of them are also written there as a Chrome trace.
std::shared_ptr<Callback> profile(std::ostream& stream, std::filesystem::path trace = {},
                                  int traced_steps = 20);

}  // namespace levin

#pragma GCC visibility pop
