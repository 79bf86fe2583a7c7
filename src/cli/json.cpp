#include "cli/json.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <nlohmann/json.hpp>

namespace levin::cli {
namespace {

using Value = nlohmann::ordered_json;

// The double with a float's shortest digits, so that 0.1F is printed as 0.1.
double with_shortest_digits(float value) { return std::strtod(fmt::format("{}", value).c_str(), nullptr); }

}  // namespace

Json::Json() : value_(std::make_shared<Value>()) {}
Json::Json(bool value) : value_(std::make_shared<Value>(value)) {}
Json::Json(std::int64_t value) : value_(std::make_shared<Value>(value)) {}
Json::Json(std::uint64_t value) : value_(std::make_shared<Value>(value)) {}
Json::Json(float value) : Json(with_shortest_digits(value)) {}
Json::Json(double value) : value_(std::make_shared<Value>(value)) {}
Json::Json(std::string_view text) : value_(std::make_shared<Value>(text)) {}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json json;
  json.own_value() = Value::object();
  for (const auto& [key, value] : members) json.add(key, value);
  return json;
}

Json Json::array() {
  Json json;
  json.own_value() = Value::array();
  return json;
}

Json& Json::add(std::string_view key, const Json& value) {
  own_value()[std::string(key)] = *value.value_;
  return *this;
}

Json& Json::push(const Json& item) {
  own_value().push_back(*item.value_);
  return *this;
}

Value& Json::own_value() {
  if (value_.use_count() > 1) value_ = std::make_shared<Value>(*value_);
  return *value_;
}

// Only with an indent does the library put a space after a colon, so its lines are joined. A path or a label
// need not be UTF-8, and must not cost a finished run its result.
std::string Json::text() const {
  std::string line;
  for (const char letter : value_->dump(0, ' ', false, Value::error_handler_t::replace)) {
    if (letter != '\n') line += letter;
    if (letter == '\n' && line.back() == ',') line += ' ';
  }
  return line;
}

std::string json_line(std::span<const float> values) {
  std::string line = "[";
  for (const float value : values) {
    std::array<char, 32> digits{};
    const std::string_view text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    line.append(line.size() > 1 ? ", " : "").append(text);
    if (text.find_first_of(".e") == std::string_view::npos) line += ".0";
  }
  return line + "]\n";
}

}  // namespace levin::cli
