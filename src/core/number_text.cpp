#include "core/number_text.hpp"

#include <fmt/core.h>

#include <cmath>

namespace levin {

std::string format_count(std::int64_t count) {
  std::string text = std::to_string(count);
  for (auto place = std::ssize(text) - 3; place > (count < 0 ? 1 : 0); place -= 3) text.insert(place, ",");
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_duration(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  const std::int64_t minutes = whole / 60;
  const std::int64_t hours = minutes / 60;
  if (hours >= 48) return fmt::format("{}d{:02}h", hours / 24, hours % 24);
  if (hours > 0) return fmt::format("{}h{:02}m", hours, minutes % 60);
  return minutes > 0 ? fmt::format("{}m{:02}s", minutes, whole % 60) : fmt::format("{}s", whole);
}

std::string format_figure(double value) {
  const bool is_count = std::abs(value) >= 999.5 && std::abs(value) < 1e12;
  return is_count ? format_count(std::llround(value)) : fmt::format("{:#.4g}", value);
}

}  // namespace levin
