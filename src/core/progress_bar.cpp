#include "core/progress_bar.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <utility>

namespace levin {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

// The descriptor behind a standard stream, and -1 for any other.
int descriptor_of(const std::ostream& stream) {
  if (&stream == &std::cout) return STDOUT_FILENO;
  return &stream == &std::cerr || &stream == &std::clog ? STDERR_FILENO : -1;
}

std::size_t width_of(const std::ostream& stream) {
  winsize size{};
  return ioctl(descriptor_of(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

}  // namespace

bool is_terminal(const std::ostream& stream) { return isatty(descriptor_of(stream)) == 1; }

void ProgressBar::draw(std::optional<double> share, const std::string& text) {
  constexpr std::size_t kBarWidth = 16;
  const std::string filled(static_cast<std::size_t>(share.value_or(0) * kBarWidth), '=');
  const std::string line = share ? fmt::format("[{:{}}] {}", filled, kBarWidth, text) : text;
  // A line that wraps could not be drawn over.
  stream_ << kClearLine + line.substr(0, width_of(stream_) - 1) << std::flush;
  is_shown_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(is_shown_, false)) stream_ << kClearLine << std::flush;
}

}  // namespace levin
