#include "server/schema.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace levin::server {
namespace {

using Kind = Schema::Kind;

JsonValue json_of(const Schema& schema, bool is_request);

JsonValue of_type(const char* type) { return JsonValue::object({{"type", type}}); }

JsonValue with_bounds(JsonValue json, const Schema& schema, const char* least, const char* most) {
  if (schema.least > 0) json.add(least, schema.least);
  if (schema.most > 0) json.add(most, schema.most);
  return json;
}

JsonValue object_json(const Schema& schema, bool is_request) {
  JsonValue properties = JsonValue::object();
  std::vector<std::string> required_names;
  for (const Field& field : schema.fields) {
    const bool may_be_null = is_request && !field.is_required;
    JsonValue json =
        json_of(may_be_null ? schemas::any_of({field.schema, schemas::null()}) : field.schema, is_request);
    if (!field.about.empty()) json.add("description", field.about);
    properties.add(field.name, std::move(json));
    if (field.is_required) required_names.push_back(field.name);
  }
  JsonValue json = of_type("object").add("properties", std::move(properties));
  if (!required_names.empty()) json.add("required", required_names);
  if (is_request) json.add("additionalProperties", false);
  return json;
}

JsonValue json_of(const Schema& schema, bool is_request) {
  JsonValue::Items parts;
  parts.reserve(schema.parts.size());
  for (const Schema& part : schema.parts) parts.push_back(json_of(part, is_request));
  switch (schema.kind) {
    case Kind::null: return of_type("null");
    case Kind::flag: return of_type("boolean");
    case Kind::whole: return with_bounds(of_type("integer"), schema, "minimum", "maximum");
    case Kind::number: return of_type("number");
    case Kind::string: return with_bounds(of_type("string"), schema, "minLength", "maxLength");
    case Kind::choice: return of_type("string").add("enum", schema.choices);
    case Kind::list:
      return with_bounds(of_type("array").add("items", parts.front()), schema, "minItems", "maxItems");
    case Kind::object: return object_json(schema, is_request);
    case Kind::any_of: break;
  }
  if (parts.size() == 1) return parts.front();
  return JsonValue::object({{"anyOf", JsonValue::array(std::move(parts))}});
}

}  // namespace

Field required(std::string name, Schema schema, std::string about) {
  return {std::move(name), std::move(schema), std::move(about), true};
}

Fields joined(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

JsonValue request_json_schema(const Schema& schema) { return json_of(schema, true); }
JsonValue answer_json_schema(const Schema& schema) { return json_of(schema, false); }

namespace schemas {

Schema null() { return {Kind::null, "null"}; }
Schema flag() { return {Kind::flag, "true or false"}; }
Schema number() { return {Kind::number, "a number"}; }
Schema string(std::size_t most_bytes) { return {Kind::string, "a string", 0, most_bytes}; }

Schema whole(std::size_t least, std::size_t most) {
  std::string phrase = "a whole number";
  if (most > 0) {
    phrase = least == most ? std::to_string(most) : fmt::format("{} from {} to {}", phrase, least, most);
  } else if (least > 0) {
    phrase += fmt::format(" above {}", least - 1);
  }
  return {Kind::whole, phrase, least, most};
}

Schema choice(std::vector<std::string> lower_case_names) {
  return {.kind = Kind::choice,
          .phrase = fmt::format("\"{}\"", fmt::join(lower_case_names, "\" or \"")),
          .choices = std::move(lower_case_names)};
}

Schema list(Schema item, std::size_t least, std::size_t most) {
  return {.kind = Kind::list,
          .phrase = "a list, in which each item is " + item.phrase,
          .least = least,
          .most = most,
          .parts = {std::move(item)}};
}

Schema object(Fields fields) {
  return {.kind = Kind::object, .phrase = "an object", .fields = std::move(fields)};
}

Schema any_of(std::vector<Schema> alternatives, std::string phrase) {
  return {.kind = Kind::any_of, .phrase = std::move(phrase), .parts = std::move(alternatives)};
}

Schema texts() { return any_of({string(), list(string(), 1)}, "a string or a list of strings"); }

Schema pair(const std::string& first, const std::string& second) {
  return object({{.name = first, .schema = string(), .is_required = true, .stands_for = "text"},
                 {.name = second, .schema = string(), .is_required = true, .stands_for = "text_pair"}});
}

Schema sequences(const Schema& pair) {
  const Schema one_or_two = list(string(), 1, 2);
  return any_of({string(), pair, one_or_two, list(any_of({one_or_two, pair}), 1)},
                R"(a text, or a batch of texts such as [["a"], ["b"], ["c"]], or of pairs: [["a", "b"]])");
}

}  // namespace schemas
}  // namespace levin::server
