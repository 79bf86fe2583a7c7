#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace levin::cli {

/// A JSON value to print, on one line. Members keep their order, and a number that is not finite is `null`.
/// It keeps nlohmann's header, which is slow to compile, out of the commands.
///
///     print_json(Json::object({{"step", 3}, {"metrics", metrics_by_name}, {"ids", ids}}));
class Json {
 public:
  Json();  ///< null
  Json(bool value);
  Json(std::int64_t value);
  Json(std::uint64_t value);
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<std::int64_t>(value)) {}
  Json(float value);
  Json(double value);
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const std::filesystem::path& path) : Json(path.string()) {}

  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  template <class T, class Order>
  Json(const std::map<std::string, T, Order>& members) : Json(object()) {
    for (const auto& [key, value] : members) add(key, value);
  }

  template <std::ranges::input_range Range>
  requires(!std::convertible_to<Range, std::string_view>) Json(const Range& items) : Json(array()) {
    for (const auto& item : items) push(item);
  }

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json array();

  /// Appends a member to an object.
  Json& add(std::string_view key, const Json& value);
  /// Appends an item to an array.
  Json& push(const Json& item);

  std::string text() const;

 private:
  nlohmann::ordered_json& own_value();

  std::shared_ptr<nlohmann::ordered_json> value_;  // Copies share it until one of them changes.
};

/// An array of finite numbers, in a tenth of the time that a `Json` takes.
std::string json_line(std::span<const float> values);

}  // namespace levin::cli
