#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "formats/json.hpp"
#include "levin/json.hpp"

namespace levin {

class JsonValue::Writer {
 public:
  Writer(Style style, std::string& text) : space_(style == Style::spaced ? " " : ""), text_(text) {}

  void write(const JsonValue& json) {
    std::visit([this](const auto& value) { this->write(value); }, json.value_);
  }

 private:
  void write(std::monostate /*null*/) { text_ += "null"; }
  void write(bool value) { text_ += value ? "true" : "false"; }
  void write(std::int64_t value) { text_ += std::to_string(value); }
  void write(const std::string& value) { text_ += formats::quoted_for_json(value); }
  void write(const std::vector<float>& vector) { write_all('[', vector, ']'); }
  void write(const Items& items) { write_all('[', items, ']'); }
  void write(const Members& members) { write_all('{', members, '}'); }

  void write(const Members::value_type& member) {
    write(member.first);
    text_.append(":").append(space_);
    write(member.second);
  }

  void write(Number number) {
    if (number.is_score) return write(static_cast<float>(number.value));
    write(number.value);
  }

  // The shortest digits that read back the same. A whole number keeps its point, so that it stays a float.
  template <std::floating_point Float>
  void write(Float value) {
    if (!std::isfinite(value)) return write(std::monostate());
    const std::size_t start = text_.size();
    fmt::format_to(std::back_inserter(text_), "{}", value);
    if (text_.find_first_of(".e", start) == std::string::npos) text_ += ".0";
  }

  template <class Part>
  void write_all(char opening, const std::vector<Part>& parts, char closing) {
    text_ += opening;
    for (const Part& part : parts) {
      if (&part != parts.data()) text_.append(",").append(space_);
      write(part);
    }
    text_ += closing;
  }

  std::string_view space_;
  std::string& text_;
};

JsonValue JsonValue::score(double value) {
  JsonValue json;
  json.value_ = Number{value, true};
  return json;
}

JsonValue JsonValue::object(Members members) {
  JsonValue json;
  json.value_ = std::move(members);
  return json;
}

JsonValue JsonValue::array(Items items) {
  JsonValue json;
  json.value_ = std::move(items);
  return json;
}

JsonValue& JsonValue::add(const std::string& key, JsonValue value) {
  auto& members = std::get<Members>(value_);
  std::erase_if(members, [&](const auto& member) { return member.first == key; });
  members.emplace_back(key, std::move(value));
  return *this;
}

JsonValue& JsonValue::push(JsonValue item) {
  std::get<Items>(value_).push_back(std::move(item));
  return *this;
}

const JsonValue& JsonValue::at(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &Members::value_type::first);
  if (found == members().end()) fail("the object has no member \"{}\"", key);
  return found->second;
}

std::string JsonValue::text(Style style) const {
  std::string text;
  Writer(style, text).write(*this);
  return text;
}

}  // namespace levin
