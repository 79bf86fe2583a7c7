#include "server/shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace levin::server {
namespace {

using Kind = Shape::Kind;

JsonValue schema_of(const Shape& shape, bool is_request);

JsonValue of_type(const char* type) { return JsonValue::object({{"type", type}}); }

JsonValue with_bounds(JsonValue schema, const Shape& shape, const char* least, const char* most) {
  if (shape.least > 0) schema.add(least, shape.least);
  if (shape.most > 0) schema.add(most, shape.most);
  return schema;
}

JsonValue object_schema(const Shape& shape, bool is_request) {
  JsonValue properties = JsonValue::object();
  std::vector<std::string> required_names;
  for (const Field& field : shape.fields) {
    const bool may_be_null = is_request && !field.is_required;
    JsonValue schema =
        schema_of(may_be_null ? shapes::any_of({field.shape, shapes::null()}) : field.shape, is_request);
    if (!field.about.empty()) schema.add("description", field.about);
    properties.add(field.name, std::move(schema));
    if (field.is_required) required_names.push_back(field.name);
  }
  JsonValue schema = of_type("object").add("properties", std::move(properties));
  if (!required_names.empty()) schema.add("required", required_names);
  if (is_request) schema.add("additionalProperties", false);
  return schema;
}

JsonValue schema_of(const Shape& shape, bool is_request) {
  JsonValue::Items parts;
  parts.reserve(shape.parts.size());
  for (const Shape& part : shape.parts) parts.push_back(schema_of(part, is_request));
  switch (shape.kind) {
    case Kind::null: return of_type("null");
    case Kind::flag: return of_type("boolean");
    case Kind::whole: return with_bounds(of_type("integer"), shape, "minimum", "maximum");
    case Kind::number: return of_type("number");
    case Kind::string: return with_bounds(of_type("string"), shape, "minLength", "maxLength");
    case Kind::choice: return of_type("string").add("enum", shape.choices);
    case Kind::list:
      return with_bounds(of_type("array").add("items", parts.front()), shape, "minItems", "maxItems");
    case Kind::object: return object_schema(shape, is_request);
    case Kind::any_of: break;
  }
  if (parts.size() == 1) return parts.front();
  return JsonValue::object({{"anyOf", JsonValue::array(std::move(parts))}});
}

}  // namespace

Field required(std::string name, Shape shape, std::string about) {
  return {std::move(name), std::move(shape), std::move(about), true};
}

Fields joined(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

JsonValue request_schema(const Shape& shape) { return schema_of(shape, true); }
JsonValue answer_schema(const Shape& shape) { return schema_of(shape, false); }

namespace shapes {

Shape null() { return {Kind::null, "null"}; }
Shape flag() { return {Kind::flag, "true or false"}; }
Shape number() { return {Kind::number, "a number"}; }
Shape string(std::size_t most_bytes) { return {Kind::string, "a string", 0, most_bytes}; }

Shape whole(std::size_t least, std::size_t most) {
  std::string phrase = "a whole number";
  if (most > 0) {
    phrase = least == most ? std::to_string(most) : fmt::format("{} from {} to {}", phrase, least, most);
  } else if (least > 0) {
    phrase += fmt::format(" above {}", least - 1);
  }
  return {Kind::whole, phrase, least, most};
}

Shape choice(std::vector<std::string> lower_case_names) {
  return {.kind = Kind::choice,
          .phrase = fmt::format("\"{}\"", fmt::join(lower_case_names, "\" or \"")),
          .choices = std::move(lower_case_names)};
}

Shape list(Shape item, std::size_t least, std::size_t most) {
  return {.kind = Kind::list,
          .phrase = "a list, in which each item is " + item.phrase,
          .least = least,
          .most = most,
          .parts = {std::move(item)}};
}

Shape object(Fields fields) {
  return {.kind = Kind::object, .phrase = "an object", .fields = std::move(fields)};
}

Shape any_of(std::vector<Shape> alternatives, std::string phrase) {
  return {.kind = Kind::any_of, .phrase = std::move(phrase), .parts = std::move(alternatives)};
}

Shape text() { return {Kind::string, "a string", 1}; }
Shape texts() { return any_of({text(), list(string(), 1)}, "a string or a list of strings"); }

Shape pair(const std::string& first, const std::string& second) {
  return object({{.name = first, .shape = string(), .is_required = true, .stands_for = "text"},
                 {.name = second, .shape = string(), .is_required = true, .stands_for = "text_pair"}});
}

Shape sequences(const Shape& pair) {
  const Shape one_or_two = list(string(), 1, 2);
  return any_of({text(), pair, one_or_two, list(any_of({one_or_two, pair}), 1)},
                R"(a text, or a batch of texts such as [["a"], ["b"], ["c"]], or of pairs: [["a", "b"]])");
}

}  // namespace shapes
}  // namespace levin::server
