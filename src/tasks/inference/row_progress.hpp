#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/progress_bar.hpp"

namespace levin::tasks {

/// Tells the user how far a pass over rows has come: with a bar if `stream` goes to a terminal, and else with
/// a line to `say` now and then. Either may be null.
class RowProgress {
 public:
  RowProgress(std::ostream* stream, std::function<void(const std::string&)> say, std::string unit = "rows");

  /// Without the share that is done, as for a pipe, there is no time left to give.
  void show(std::int64_t rows, std::optional<double> share);

  /// Makes way for other output. The next `show` draws the bar again.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<ProgressBar> bar_;
  std::function<void(const std::string&)> say_;
  std::string unit_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_shown_ = started_;
};

}  // namespace levin::tasks
