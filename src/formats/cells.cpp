#include "formats/cells.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>

namespace levin::formats {
namespace {

// With the no-break, narrow no-break, ideographic and zero-width spaces, and the byte-order mark.
constexpr auto kSpaces = std::to_array<std::string_view>(
    {" ", "\t", "\r", "\n", "\u00a0", "\u202f", "\u3000", "\u200b", "\ufeff"});

bool all_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool could_separate_thousands(std::string_view number, std::size_t mark) {
  std::string_view before = number.substr(0, mark);
  if (before.starts_with('-')) before.remove_prefix(1);
  const std::string_view after = number.substr(mark + 1);
  return !before.empty() && before.size() <= 3 && before[0] != '0' && after.size() == 3 && all_digits(after);
}

bool looks_like_formula(std::string_view cell) {
  return (trimmed(cell).find_first_of("=+-@") == 0 && !parse_number(cell)) || cell.find_first_of("\t\r") == 0;
}

}  // namespace

std::string_view trimmed(std::string_view cell) {
  for (std::size_t size = 0; size != cell.size();) {
    size = cell.size();
    for (const std::string_view space : kSpaces) {
      // One byte is looked at first, which spares nearly all calls of `memcmp`.
      if (cell.starts_with(space.front()) && cell.starts_with(space)) cell.remove_prefix(space.size());
      if (cell.ends_with(space.back()) && cell.ends_with(space)) cell.remove_suffix(space.size());
    }
  }
  return cell;
}

std::string folded(std::string_view name) {
  const std::string text(trimmed(name));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> mapped(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
  std::string result = mapped ? reinterpret_cast<const char*>(mapped.get()) : text;
  std::ranges::replace_if(
      result, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  const auto doubled = std::ranges::unique(result, [](char a, char b) { return a == ' ' && b == ' '; });
  result.erase(doubled.begin(), doubled.end());
  return result;
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  constexpr std::string_view kMinusSign = "\u2212";
  std::string number(trimmed(cell));
  if (number.starts_with(kMinusSign)) number.replace(0, kMinusSign.size(), "-");
  if (number.starts_with('+') && !number.starts_with("+-")) number.erase(0, 1);
  if (const std::size_t mark = number.find_first_of(".,"); mark != std::string::npos) {
    if (number[mark] != decimal_mark && could_separate_thousands(number, mark)) return std::nullopt;
    number[mark] = '.';
  }
  double value = 0;
  const char* end = number.data() + number.size();
  const auto parsed = std::from_chars(number.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

bool is_plain_integer(std::string_view cell) {
  std::int64_t value = 0;
  std::from_chars(cell.begin(), cell.end(), value);
  return std::to_string(value) == cell;
}

std::string csv_line(std::span<const std::string> cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    const bool quoted = cell.find_first_of(",;\t\"\r\n") != std::string::npos;
    if (quoted) line += '"';
    if (looks_like_formula(cell)) line += '\'';
    for (const char c : cell) line.append(c == '"' ? 2 : 1, c);
    if (quoted) line += '"';
  }
  return line + '\n';
}

}  // namespace levin::formats
