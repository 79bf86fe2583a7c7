#include "formats/arrow/module/arrow_cells.hpp"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/visit_array_inline.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "formats/json.hpp"
#include "formats/json_text.hpp"
#include "formats/utf8.hpp"
#include "levin/json.hpp"

namespace levin::formats {
namespace {

/// A text, or else JSON, which is empty for no value.
struct Value {
  std::string spelled;
  bool is_text = false;

  std::string as_json() const {
    return is_text ? quoted_for_json(spelled) : spelled.empty() ? "null" : spelled;
  }
};

Value value_at(const arrow::Array& array, std::int64_t index, const Cells& classes);

class ValueReader {
 public:
  ValueReader(std::int64_t index, const Cells& classes) : index_(index), classes_(classes) {}

  Value take() { return std::move(value_); }

  template <class SomeArray>
  arrow::Status Visit(const SomeArray& array) {  // NOLINT(readability-identifier-naming): Arrow calls it.
    value_ = read(array);
    return arrow::Status::OK();
  }

 private:
  template <class SomeArray, class Type = typename SomeArray::TypeClass>
  Value read(const SomeArray& array) const {
    if constexpr (std::is_same_v<Type, arrow::BooleanType>) {
      return {array.Value(index_) ? "true" : "false"};
    } else if constexpr (arrow::is_integer_type<Type>::value) {
      return classes_.empty() ? Value{fmt::format("{}", +array.Value(index_))}
                              : class_of(static_cast<std::int64_t>(array.Value(index_)));
    } else if constexpr (std::is_same_v<Type, arrow::HalfFloatType>) {
      return number(JsonValue::score(arrow::util::Float16::FromBits(array.Value(index_)).ToDouble()));
    } else if constexpr (arrow::is_floating_type<Type>::value) {
      const double value = array.Value(index_);
      return number(std::is_same_v<Type, arrow::FloatType> ? JsonValue::score(value) : JsonValue(value));
    } else if constexpr (arrow::is_decimal_type<Type>::value) {
      return {array.FormatValue(index_)};
    } else if constexpr (arrow::has_string_view<Type>::value) {
      return text(array.GetView(index_),
                  arrow::is_string(array.type_id()) || array.type_id() == arrow::Type::STRING_VIEW);
    } else if constexpr (requires { array.value_slice(index_); }) {
      return list(*array.values(), array.value_offset(index_), array.value_length(index_));
    } else if constexpr (std::is_same_v<Type, arrow::StructType>) {
      return object(array);
    } else if constexpr (std::is_same_v<Type, arrow::DictionaryType>) {
      return value_at(*array.dictionary(), array.GetValueIndex(index_), classes_);
    } else if constexpr (std::is_same_v<Type, arrow::ExtensionType>) {
      return value_at(*array.storage(), index_, classes_);
    } else {
      const auto scalar = array.GetScalar(index_);
      if (!scalar.ok()) refuse("{}", scalar.status().message());
      return {without_empty_fraction((*scalar)->ToString()), true};
    }
  }

  static Value number(const JsonValue& value) {
    const std::string text = value.text();
    return {text == "null" ? "" : text};
  }

  static Value text(std::string_view bytes, bool must_be_text) {
    if (valid_utf8_prefix(bytes) == bytes.size()) return {std::string(bytes), true};
    if (must_be_text) refuse("a text is not valid UTF-8");
    return {};
  }

  // Arrow prints a time with all the digits of its unit.
  static std::string without_empty_fraction(std::string time) {
    const std::size_t point = time.rfind('.');
    const std::size_t end = std::min(time.find_first_not_of('0', point + 1), time.size());
    if (point != std::string::npos && (end == time.size() || time[end] == 'Z'))
      time.erase(point, end - point);
    return time;
  }

  // A data set's -1 stands for no label.
  Value class_of(std::int64_t id) const {
    if (id >= std::ssize(classes_))
      refuse("{} is the id of no class, since the file names only {}", id, classes_.size());
    return id < 0 ? Value() : Value{classes_[id], true};
  }

  Value list(const arrow::Array& items, std::int64_t start, std::int64_t count) const {
    std::string json = "[";
    for (std::int64_t i = 0; i < count; ++i) {
      json.append(i == 0 ? "" : ", ").append(value_at(items, start + i, classes_).as_json());
      if (json.size() > kMaxJsonBytes) refuse("a list is larger than the limit of 100 MiB");
    }
    return {json + ']'};
  }

  Value object(const arrow::StructArray& array) const {
    Cells values;
    std::vector<JsonMember> members;
    members.reserve(array.num_fields());
    for (const auto& field : array.fields()) values.push_back(value_at(*field, index_, {}).as_json());
    for (int i = 0; i < array.num_fields(); ++i)
      members.push_back({array.type()->field(i)->name(), values[i]});
    return {json_object(members)};
  }

  std::int64_t index_;
  const Cells& classes_;
  Value value_;
};

Value value_at(const arrow::Array& array, std::int64_t index, const Cells& classes) {
  if (array.IsNull(index)) return {};
  ValueReader reader(index, classes);
  if (const arrow::Status status = arrow::VisitArrayInline(array, &reader); !status.ok())
    refuse("{}", status.message());
  return reader.take();
}

// A list of a feature is {"feature": F} or [F].
Cells class_names_of(std::string_view feature) {
  if (const auto items = items_in(feature); items.size() == 1) return class_names_of(items.front());
  const std::vector<JsonMember> members = members_in(feature);
  if (const std::string_view item = value_named(members, {"feature"}); !item.empty())
    return class_names_of(item);
  Cells names;
  if (value_named(members, {"_type"}) == "\"ClassLabel\"")
    std::ranges::transform(items_in(value_named(members, {"names"})), std::back_inserter(names), cell_of);
  return names;
}

}  // namespace

std::vector<Cells> class_names_in(const arrow::Schema& schema) {
  const std::string about = schema.metadata() ? schema.metadata()->Get("huggingface").ValueOr("") : "";
  std::map<std::string, std::string_view> features;
  if (is_json(about)) {
    const std::string_view info = value_named(members_in(about), {"info"});
    for (const auto& [name, feature] : members_in(value_named(members_in(info), {"features"})))
      features[name] = feature;
  }
  std::vector<Cells> names;
  for (const auto& field : schema.fields()) names.push_back(class_names_of(features[field->name()]));
  return names;
}

void read_cell(const arrow::Array& array, std::int64_t index, const Cells& classes, std::string& cell,
               std::string& json) {
  Value value = value_at(array, index, classes);
  if (!value.is_text || value.spelled.empty()) json = value.is_text ? value.as_json() : value.spelled;
  cell = std::move(value.spelled);
}

}  // namespace levin::formats
