#include "formats/json.hpp"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/mapped_file.hpp"
#include "core/memory.hpp"

namespace levin::formats {
namespace {

// The parser keeps its own stack, but copying and printing a value recurse.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') i = closing_quote(text, i);
    if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) return true;
    if (c == ']' || c == '}') --depth;
  }
  return false;
}

// The library's message, without its code in front or the raw bytes that it quotes at the end.
std::string_view reason_of(const Json::exception& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find("] ") + 2);
  return text.substr(0, std::min<std::size_t>(text.find("; last read"), 200));
}

template <class Integer>
bool holds_integer(const Json& value) {
  if (value.is_number_unsigned()) return std::in_range<Integer>(value.get<std::uint64_t>());
  return value.is_number_integer() && std::in_range<Integer>(value.get<std::int64_t>());
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  if (text.size() > kMaxJsonBytes) {
    refuse("{}: the JSON text is larger than the limit of {}", source, format_bytes(kMaxJsonBytes));
  }
  if (nests_too_deeply(text)) refuse("{}: the JSON text nests deeper than {} levels", source, kMaxJsonDepth);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    refuse("{} is not valid JSON: {}", source, reason_of(error));
  }
}

void check_json(std::string_view text, std::string_view source) {
  if (text.size() > kMaxJsonBytes || nests_too_deeply(text) || !Json::accept(text)) parse_json(text, source);
}

std::string parse_json_string(std::string_view quoted) {
  return parse_json(quoted, "the string").get<std::string>();
}

Json read_json(const std::filesystem::path& path) {
  return parse_json(MappedFile(path).text(), path.string());
}

std::size_t closing_quote(std::string_view text, std::size_t open) {
  std::size_t at = open + 1;
  while (at < text.size() && text[at] != text[open]) at += text[at] == '\\' ? 2 : 1;
  return std::min(at, text.size());
}

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string quoted_for_json(std::string_view text) {
  // Most texts are labels and keys, which need no escape and so no JSON value of their own.
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  return std::ranges::all_of(text, is_plain) ? '"' + std::string(text) + '"' : to_text(text);
}

void write_json(const std::filesystem::path& path, const Json& value) {
  write_file(path, to_text(value, 2) + '\n');
}

JsonObject::JsonObject(std::shared_ptr<const Json> value, std::string source)
    : value_(std::move(value)), source_(std::move(source)) {
  if (!value_->is_object()) refuse("{}: expected a JSON object, but found {}", source_, value_->type_name());
}

JsonObject::JsonObject(Json value, std::string source)
    : JsonObject(std::make_shared<const Json>(std::move(value)), std::move(source)) {}

JsonObject JsonObject::parse(std::string_view text, std::string source) {
  Json value = parse_json(text, source);
  return {std::move(value), std::move(source)};
}

JsonObject JsonObject::read(const std::filesystem::path& path) { return {read_json(path), path.string()}; }

bool JsonObject::has(const std::string& key) const {
  const auto field = value_->find(key);
  return field != value_->end() && !field->is_null();
}

std::vector<std::string> JsonObject::keys() const {
  std::vector<std::string> names;
  for (const auto& field : value_->items()) names.push_back(field.key());
  return names;
}

template <class T>
T JsonObject::convert(const Json& field, const std::string& key) const {
  const auto expect = [&](bool holds, std::string_view kind) {
    if (!holds) refuse("{}: \"{}\" must be {}, not {:.60}", source_, key, kind, to_text(field));
  };
  if constexpr (std::is_same_v<T, JsonObject>) {
    return {std::shared_ptr<const Json>(value_, &field), fmt::format("{}, in \"{}\"", source_, key)};
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    if constexpr (std::is_same_v<T, bool>) {
      expect(field.is_boolean(), "true or false");
    } else if constexpr (std::is_integral_v<T>) {
      expect(holds_integer<T>(field), "a whole number within range");
    } else if constexpr (std::is_floating_point_v<T>) {
      expect(field.is_number(), "a number");
    } else {
      expect(field.is_string(), "a string");
    }
    return field.get<T>();
  } else {
    expect(field.is_array(), "a list");
    T items;
    for (const Json& item : field) {
      items.push_back(convert<typename T::value_type>(item, fmt::format("{}[{}]", key, items.size())));
    }
    return items;
  }
}

template <class T>
T JsonObject::get(const std::string& key) const {
  if (!has(key)) refuse("{}: \"{}\" is missing", source_, key);
  return convert<T>(value_->at(key), key);
}

template bool JsonObject::get(const std::string&) const;
template int JsonObject::get(const std::string&) const;
template std::int64_t JsonObject::get(const std::string&) const;
template std::uint64_t JsonObject::get(const std::string&) const;
template double JsonObject::get(const std::string&) const;
template std::string JsonObject::get(const std::string&) const;
template JsonObject JsonObject::get(const std::string&) const;
template std::vector<std::int64_t> JsonObject::get(const std::string&) const;
template std::vector<double> JsonObject::get(const std::string&) const;
template std::vector<std::string> JsonObject::get(const std::string&) const;
template std::vector<JsonObject> JsonObject::get(const std::string&) const;

}  // namespace levin::formats
