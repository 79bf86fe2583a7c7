#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "levin/callback.hpp"

namespace levin::train {

/// Times steps that run behind the host's back, by the moments at which the host knows them to be done.
class SpeedMeter {
 public:
  void step_started(std::int64_t examples, std::int64_t tokens) { started_ += {1, examples, tokens}; }

  /// All steps are done. The first call only starts the clock, so the step that compiles does not count.
  void steps_done() {
    const auto now = Clock::now();
    if (since_) {
      started_.seconds = std::chrono::duration<double>(now - *since_).count();
      overall_ += started_;
      lap_ += started_;
    }
    started_ = {};
    since_ = now;
  }

  /// Leaves out the time since `steps_done`, which went into something other than training.
  void skip_pause() {
    if (since_) since_ = Clock::now();
  }

  bool running() const { return since_.has_value(); }
  std::optional<Speed> overall() const { return overall_.speed(); }

  /// The speed since the last call.
  std::optional<Speed> take_lap() { return std::exchange(lap_, {}).speed(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Work {
    std::int64_t steps = 0;
    std::int64_t examples = 0;
    std::int64_t tokens = 0;
    double seconds = 0;

    void operator+=(const Work& more) {
      *this = {steps + more.steps, examples + more.examples, tokens + more.tokens, seconds + more.seconds};
    }

    std::optional<Speed> speed() const {
      if (steps == 0 || seconds <= 0) return std::nullopt;
      return Speed{.step_seconds = seconds / static_cast<double>(steps),
                   .examples_per_second = static_cast<double>(examples) / seconds,
                   .tokens_per_second = static_cast<double>(tokens) / seconds};
    }
  };

  Work started_;
  Work lap_;
  Work overall_;
  std::optional<Clock::time_point> since_;
};

}  // namespace levin::train
