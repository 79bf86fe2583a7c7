#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace levin::formats {

using Json = nlohmann::json;

inline constexpr std::size_t kMaxJsonBytes = std::size_t{100} << 20;
inline constexpr int kMaxJsonDepth = 64;

/// Text that is not JSON, or is past a limit, is an `InputError` that names `source` and the place.
Json parse_json(std::string_view text, std::string_view source);
void check_json(std::string_view text, std::string_view source);
std::string parse_json_string(std::string_view quoted);
Json read_json(const std::filesystem::path& path);

/// The place of the quote that closes the one at `open`, or the end of the text. A backslash escapes one.
std::size_t closing_quote(std::string_view text, std::size_t open);

/// On one line, unless `indent` is given. Bytes that are not UTF-8, as in some paths, become U+FFFD.
std::string to_text(const Json& value, int indent = -1);

std::string quoted_for_json(std::string_view text);

/// Writes atomically, indented.
void write_json(const std::filesystem::path& path, const Json& value);

/// A JSON object from outside. A field that is missing or of the wrong type is an `InputError` that names
/// the source and the field. Copies share the contents, and using it needs no JSON library header.
class JsonObject {
 public:
  JsonObject(Json value, std::string source);
  static JsonObject parse(std::string_view text, std::string source);
  static JsonObject read(const std::filesystem::path& path);

  /// A field that is `null` counts as missing.
  bool has(const std::string& key) const;
  std::vector<std::string> keys() const;

  /// `T` is `bool`, `int`, `std::int64_t`, `std::uint64_t`, `double`, `std::string` or `JsonObject`, or a
  /// `std::vector` of `std::int64_t`, `double`, `std::string` or `JsonObject`.
  template <class T>
  T get(const std::string& key) const;

  template <class T>
  T get(const std::string& key, T fallback) const {
    return has(key) ? get<T>(key) : std::move(fallback);
  }

  const Json& json() const { return *value_; }
  const std::string& source() const { return source_; }

 private:
  JsonObject(std::shared_ptr<const Json> value, std::string source);

  template <class T>
  T convert(const Json& field, const std::string& key) const;

  std::shared_ptr<const Json> value_;
  std::string source_;
};

}  // namespace levin::formats
