#include "cli/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <type_traits>

#include "levin/error.hpp"

namespace levin::cli {
namespace {

[[noreturn]] void expected(std::string_view what, std::string_view text) {
  throw InputError(fmt::format("expected {}, not '{}'", what, text));
}

template <class Number>
void read_number(std::string_view text, Number& value) {
  std::string digits(text);
  std::erase(digits, '_');  // TOML's 1_000_000
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error == std::errc::result_out_of_range) throw InputError(fmt::format("{} is out of range", text));
  if (error == std::errc() && stop == end && std::isfinite(static_cast<double>(value))) return;
  if (std::is_unsigned_v<Number>) expected("a whole number from 0 up", text);
  expected(std::is_integral_v<Number> ? "a whole number" : "a number", text);
}

}  // namespace

void read_value(std::string_view text, bool& value) {
  std::string word(text);
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  value = word == "true" || word == "yes" || word == "1";
  if (!value && word != "false" && word != "no" && word != "0") expected("true or false", text);
}

void read_value(std::string_view text, int& value) { read_number(text, value); }
void read_value(std::string_view text, std::int64_t& value) { read_number(text, value); }
void read_value(std::string_view text, std::uint64_t& value) { read_number(text, value); }
void read_value(std::string_view text, double& value) { read_number(text, value); }
void read_value(std::string_view text, std::string& value) { value = text; }

void read_value(std::string_view text, std::filesystem::path& value) {
  if (text.empty()) expected("a path", text);
  value = text;
}

void read_value(std::string_view text, Seconds& value) {
  constexpr std::string_view kUnits = "smhd";
  constexpr std::array kUnitSeconds{1, 60, 3600, 86400};
  value = {};
  const char* next = text.data();
  const char* end = next + text.size();
  do {
    double count = 0;
    const auto [stop, error] = std::from_chars(next, end, count);
    const auto unit = error == std::errc() && stop != end ? kUnits.find(*stop) : std::string_view::npos;
    if (unit == std::string_view::npos || count < 0 || !std::isfinite(count)) {
      expected("a time such as 90s, 10m or 2h", text);
    }
    value += Seconds(count * kUnitSeconds[unit]);
    next = stop + 1;
  } while (next != end);
  // Clocks count nanoseconds in 64 bits.
  if (value > std::chrono::years(20)) expected("a time below 20 years", text);
}

}  // namespace levin::cli
