#pragma once

#include <chrono>
#include <iosfwd>
#include <optional>
#include <string>

namespace levin {

inline constexpr std::chrono::milliseconds kRedrawInterval(100);

/// Whether a stream is a standard one that goes to a terminal.
bool is_terminal(const std::ostream& stream);

/// One line that is redrawn in place.
class ProgressBar {
 public:
  explicit ProgressBar(std::ostream& stream) : stream_(stream) {}
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// `share` is from 0 to 1. Without it, the line has the text alone.
  void draw(std::optional<double> share, const std::string& text);
  void clear();

  bool is_shown() const { return is_shown_; }

 private:
  std::ostream& stream_;
  bool is_shown_ = false;
};

}  // namespace levin
