#include "formats/workbook/xlsx_values.hpp"

#include <fmt/core.h>

#include <charconv>
#include <chrono>
#include <cmath>

#include "formats/utf8.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kEscapeBytes = 7;

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The UTF-16 unit, if the text starts with an escape.
std::optional<char32_t> escaped_unit(std::string_view text) {
  if (text.size() < kEscapeBytes || !text.starts_with("_x") || text[kEscapeBytes - 1] != '_')
    return std::nullopt;
  std::uint16_t unit = 0;
  const char* const end = &text[kEscapeBytes - 1];
  return std::from_chars(&text[2], end, unit, 16).ptr == end ? std::optional<char32_t>(unit) : std::nullopt;
}

}  // namespace

std::string without_xlsx_escapes(std::string_view stored) {
  if (stored.find("_x") == std::string_view::npos && stored.find('\r') == std::string_view::npos)
    return std::string(stored);
  std::string text;
  while (!stored.empty()) {
    const std::optional<char32_t> unit = escaped_unit(stored);
    char32_t character = unit ? *unit : take_character(stored);
    if (unit) stored.remove_prefix(kEscapeBytes);
    if (character >= 0xd800 && character < 0xe000) {
      const char32_t low = escaped_unit(stored).value_or(0);
      const bool is_pair = character < 0xdc00 && low >= 0xdc00 && low < 0xe000;
      character = is_pair ? 0x10000 + ((character - 0xd800) << 10U) + (low - 0xdc00) : kReplacementCharacter;
      if (is_pair) stored.remove_prefix(kEscapeBytes);
    }
    if (character == '\n' && text.ends_with('\r')) text.pop_back();
    append_character(character, text);
  }
  return text;
}

std::string with_xlsx_escapes(std::string_view text) {
  std::string stored;
  while (!text.empty()) {
    const bool starts_escape = escaped_unit(text).has_value();
    const char32_t character = take_character(text);
    const bool is_control = character < ' ' && character != '\t' && character != '\n';
    if (character == '&' || character == '<' || character == '>') {
      stored += character == '&' ? "&amp;" : character == '<' ? "&lt;" : "&gt;";
    } else if (starts_escape || is_control || character == 0xfffe || character == 0xffff) {
      stored += fmt::format("_x{:04X}_", static_cast<std::uint32_t>(character));
    } else {
      append_character(character, stored);
    }
  }
  return stored;
}

bool is_date_format(std::int64_t id, std::string_view code) {
  if (code.empty())
    return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || id == 45 || id == 47 || (id >= 50 && id <= 58);
  if (code.starts_with("[h") || code.starts_with("[m") || code.starts_with("[s"))
    return false;  // A duration.
  // Letters count unless they are quoted, escaped, or in brackets as a colour or a currency is.
  for (std::size_t at = 0; at < code.size(); ++at) {
    const char c = code[at];
    if (c == '"' || c == '[') at = std::min(code.find(c == '"' ? '"' : ']', at + 1), code.size());
    if (c == '\\' || c == '_' || c == '*') ++at;
    if (std::string_view("dmyhsDMYHS").find(c) != std::string_view::npos) return true;
  }
  return false;
}

std::optional<std::string> date_of(double days, bool counts_from_1904) {
  namespace chrono = std::chrono;
  constexpr double kYear10000 = 2'958'466;
  if (days < 0 || days >= kYear10000) return std::nullopt;
  const chrono::seconds since(std::llround(days * 86'400));
  const auto whole_days = chrono::floor<chrono::days>(since);
  const chrono::hh_mm_ss clock(since - whole_days);
  std::string time = fmt::format("{:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(),
                                 clock.seconds().count());
  if (whole_days.count() == 0) return time;
  // Excel counts a 29 February 1900, which there was not.
  const chrono::sys_days epoch =
      counts_from_1904 ? chrono::year(1904) / 1 / 1 : chrono::year(1899) / 12 / (days < 60 ? 31 : 30);
  const chrono::year_month_day day(epoch + whole_days);
  const std::string date = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(day.year()),
                                       static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
  return since == whole_days ? date : date + ' ' + time;
}

std::int64_t column_of(std::string_view reference) {
  constexpr std::size_t kMostLetters = 4;  // One more than a sheet has, so that the limit shows.
  std::int64_t number = 0;
  for (const char letter : reference.substr(0, kMostLetters)) {
    if (!is_capital(letter)) break;
    number = 26 * number + (letter - 'A' + 1);
  }
  return number - 1;
}

std::string letters_of(std::int64_t column) {
  return (column < 26 ? "" : letters_of(column / 26 - 1)) + static_cast<char>('A' + column % 26);
}

bool is_true_formula(std::string_view formula) {
  for (std::size_t at = 1; at < formula.size(); ++at) {
    const bool follows_letter =
        is_capital(formula[at - 1]) || (formula[at - 1] >= 'a' && formula[at - 1] <= 'z');
    if (follows_letter &&
        (formula[at] == '(' || formula[at] == '[' || formula[at] == '$' || is_digit(formula[at])))
      return true;
    if (formula[at - 1] == '[' && formula[at] == '@') return true;
  }
  return formula.empty();  // It shares that of another cell.
}

}  // namespace levin::formats
