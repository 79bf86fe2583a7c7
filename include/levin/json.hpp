#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)

namespace levin {

/// A result that is written as JSON. Members keep their order, and a number that is not finite is `null`.
///
///     JsonValue::object({{"step", 3}, {"metrics", metrics_by_name}, {"ids", ids}}).text()
class JsonValue {
 public:
  using Items = std::vector<JsonValue>;
  using Members = std::vector<std::pair<std::string, JsonValue>>;

  /// Whether a space follows each comma and colon.
  enum class Style : std::uint8_t { spaced, compact };

  JsonValue() = default;  ///< null
  JsonValue(bool value) : value_(value) {}
  template <std::integral Integer>
  JsonValue(Integer value) : value_(static_cast<std::int64_t>(value)) {}
  JsonValue(double value) : value_(Number{value, false}) {}
  JsonValue(std::string text) : value_(std::move(text)) {}
  JsonValue(std::string_view text) : value_(std::string(text)) {}
  JsonValue(const char* text) : value_(std::string(text)) {}
  JsonValue(const std::filesystem::path& path) : value_(path.string()) {}
  JsonValue(std::vector<float> vector) : value_(std::move(vector)) {}

  template <class T>
  JsonValue(const std::optional<T>& value) : JsonValue(value ? JsonValue(*value) : JsonValue()) {}

  template <class T, class Order>
  JsonValue(const std::map<std::string, T, Order>& members)
      : value_(Members(members.begin(), members.end())) {}

  template <std::ranges::input_range Range>
  requires(!std::convertible_to<Range, std::string_view>) JsonValue(const Range& items)
      : value_(Items(items.begin(), items.end())) {}

  /// A number that a model computed. It is written with the digits of a `float`, since more would be noise.
  static JsonValue score(double value);
  static JsonValue object(Members members = {});
  static JsonValue array(Items items = {});

  /// Sets a member of an object.
  JsonValue& add(const std::string& key, JsonValue value);
  /// Appends an item to an array.
  JsonValue& push(JsonValue item);

  /// These throw `std::exception` for a value of another kind, or a member that is absent.
  double number() const { return std::get<Number>(value_).value; }
  const std::string& string() const { return std::get<std::string>(value_); }
  const Items& items() const { return std::get<Items>(value_); }
  const Members& members() const { return std::get<Members>(value_); }
  const JsonValue& at(std::string_view key) const;

  /// On one line. Bytes that are not UTF-8, as in some paths, become U+FFFD.
  std::string text(Style style = Style::spaced) const;

 private:
  struct Number {
    double value;
    bool is_score;
  };
  class Writer;

  std::variant<std::monostate, bool, std::int64_t, Number, std::string, std::vector<float>, Items, Members>
      value_;
};

}  // namespace levin

#pragma GCC visibility pop
