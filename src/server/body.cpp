#include "server/body.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "levin/tasks/pipeline.hpp"
#include "server/lower_case.hpp"

namespace levin::server {
namespace {

using Json = nlohmann::json;
using Kind = Schema::Kind;

// Clients that send ids have made them with OpenAI's tokenizer, so the vectors would be wrong in silence.
constexpr const char* kNoTokenIds = "not token ids. In LangChain, set check_embedding_ctx_length=False";

// A value takes up to 50 times its bytes in memory, so those that no request needs are not built.
void expect_few_values(std::string_view json, std::size_t most_texts) {
  const std::size_t most = 4 * most_texts + 1024;
  std::size_t values = 0;
  bool is_in_text = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') is_in_text = !is_in_text;
    if (is_in_text && json[at] == '\\') ++at;
    if (!is_in_text && (json[at] == ',' || json[at] == '[' || json[at] == '{') && ++values > most) {
      throw Refusal(413, fmt::format("the body has too many values; a request may have {} texts, and {}",
                                     most_texts, kNoTokenIds));
    }
  }
}

bool is_of_type(const Json& value, const Schema& schema) {
  switch (schema.kind) {
    case Kind::null: return value.is_null();
    case Kind::flag: return value.is_boolean();
    case Kind::whole:
    case Kind::number: return value.is_number();
    case Kind::string:
    case Kind::choice: return value.is_string();
    case Kind::list: return value.is_array() && (value.empty() || is_of_type(value[0], schema.parts.front()));
    case Kind::object: return value.is_object();
    case Kind::any_of: break;
  }
  return std::ranges::any_of(schema.parts, [&](const Schema& part) { return is_of_type(value, part); });
}

bool holds_token_ids(const Json& value) {
  if (!value.is_array() || value.empty()) return false;
  const Json& first = value[0];
  return (first.is_array() && !first.empty() ? first[0] : first).is_number();
}

// Gives the object a member that came under another name, or from another place.
void put(Json& object, const std::string& name, Json value) {
  if (object.contains(name) && object[name] != value)
    throw Refusal(422, fmt::format(R"("{}" is given twice, with different values)", name), name);
  object[name] = std::move(value);
}

/// Checks the value of one field.
struct FieldCheck {
  const BodyLimits& limits;
  std::string path;    ///< Such as "parameters.top_k". It is empty for the body itself.
  std::string phrase;  ///< What the whole field must be.

  [[noreturn]] void refuse(int status, std::string_view fault) const {
    throw Refusal(status, fmt::format(R"("{}" {})", path, fault), path);
  }

  void expect(bool is_right) const {
    if (!is_right) refuse(422, "must be " + phrase);
  }

  std::string path_of(const std::string& member) const { return path.empty() ? member : path + '.' + member; }

  void check(Json& value, const Schema& schema) const {
    const bool has_type = is_of_type(value, schema);
    if (!has_type && schema.kind == Kind::any_of && holds_token_ids(value))
      refuse(422, fmt::format("must be text, {}", kNoTokenIds));
    expect(has_type);
    switch (schema.kind) {
      case Kind::whole: return check_whole(value.get<double>(), schema);
      case Kind::string: return check_bytes(value.get_ref<const std::string&>().size(), schema);
      case Kind::choice:
        value = lower_case(value.get_ref<const std::string&>());
        return expect(std::ranges::count(schema.choices, value.get_ref<const std::string&>()) > 0);
      case Kind::list: return check_list(value, schema);
      case Kind::object: return check_object(value, schema.fields);
      case Kind::any_of:
        return check(value, *std::ranges::find_if(
                                schema.parts, [&](const Schema& part) { return is_of_type(value, part); }));
      default: return;
    }
  }

  void check_whole(double number, const Schema& schema) const {
    expect(number == std::floor(number) && number >= static_cast<double>(schema.least) &&
           (schema.most == 0 || number <= static_cast<double>(schema.most)));
  }

  void check_bytes(std::size_t bytes, const Schema& schema) const {
    if (schema.most > 0 && bytes > schema.most) refuse(422, fmt::format("may have {} bytes", schema.most));
    if (bytes > limits.text_bytes)
      refuse(413, fmt::format("has a text of {} bytes, and one may have {}", bytes, limits.text_bytes));
  }

  void check_list(Json& list, const Schema& schema) const {
    if (list.size() < schema.least) refuse(400, "cannot be empty, nor hold an empty list");
    expect(schema.most == 0 || list.size() <= schema.most);
    if (schema.most == 0 && list.size() > limits.texts)
      refuse(413, fmt::format("has {} texts, and a request may have {}", list.size(), limits.texts));
    for (Json& item : list) check(item, schema.parts.front());
  }

  [[noreturn]] void refuse_unknown(const std::string& member, const Fields& fields) const {
    constexpr std::size_t kMostNameBytes = 64;
    std::string name = path_of(member.substr(0, kMostNameBytes));
    std::ranges::replace(name, '\0', ' ');
    std::vector<std::string_view> known;
    for (const Field& field : fields) known.emplace_back(field.name);
    Refusal refusal(422,
                    fmt::format(R"("{}" is not followed here, so leave it out; the fields are "{}")", name,
                                fmt::join(known, R"(", ")")),
                    name);
    refusal.is_unknown_field = true;
    throw Refusal(refusal);
  }

  void check_object(Json& object, const Fields& fields) const {
    for (const Field& field : fields) {
      if (field.is_required && (!object.contains(field.name) || object[field.name].is_null()))
        FieldCheck{limits, path_of(field.name)}.refuse(422, "is required");
    }
    Json checked = Json::object();
    for (auto& [name, value] : object.get_ref<Json::object_t&>()) {
      if (value.is_null()) continue;
      const auto field = std::ranges::find(fields, name, &Field::name);
      if (field == fields.end()) refuse_unknown(name, fields);
      FieldCheck{limits, path_of(name), field->schema.phrase}.check(value, field->schema);
      if (name != "parameters" || !value.is_object()) {
        put(checked, field->stands_for.empty() ? name : field->stands_for, std::move(value));
        continue;
      }
      for (auto& [parameter, given] : value.get_ref<Json::object_t&>())
        put(checked, parameter, std::move(given));
    }
    object = std::move(checked);
  }
};

tasks::Text text_by_columns(const Json& object, const Columns& columns, const char* field) {
  std::vector<std::string> cells;
  std::size_t given = 0;
  for (const std::string& name : columns.names) {
    given += object.count(name);
    cells.push_back(object.value(name, ""));
  }
  if (given == 0 || given < object.size() || (given < cells.size() && !columns.may_lack_some)) {
    throw Refusal(
        422,
        fmt::format(
            R"(an object in "{}" must have {} the model's columns "{}", or else "text" and "text_pair")",
            field, columns.may_lack_some ? "some of" : "both of", fmt::join(columns.names, R"(", ")")),
        field);
  }
  return tasks::text_of_fields(cells);
}

// A string, a list of one or two, or an object with the model's columns, or with "text" and perhaps
// "text_pair".
tasks::Text text_in(const Json& value, const Columns& columns, const char* field) {
  if (value.is_string()) return {value.get<std::string>()};
  if (value.is_object() && !columns.names.empty()) {
    const bool is_pair = value.size() == 2 && value.contains("text") && value.contains("text_pair");
    const bool is_text =
        value.size() == 1 && value.contains("text") && std::ranges::count(columns.names, "text") == 0;
    if (!is_pair && !is_text) return text_by_columns(value, columns, field);
  }
  tasks::Text text{(value.is_array() ? value.at(0) : value.at("text")).get<std::string>()};
  if (value.size() == 2)
    text.second = (value.is_array() ? value.at(1) : value.at("text_pair")).get<std::string>();
  return text;
}

}  // namespace

Body::Body(std::string_view json, const BodyLimits& limits) : limits_(limits) {
  expect_few_values(json, limits.texts);
  try {
    value_ = std::make_shared<Json>(Json::parse(json));
  } catch (const Json::parse_error& error) {
    throw Refusal(400, fmt::format("the body is not JSON in UTF-8, from byte {} on", error.byte));
  } catch (const Json::out_of_range&) {
    throw Refusal(400, "the body has a number that is too large");
  }
  if (!value_->is_object()) throw Refusal(422, "the body must be a JSON object");
}

void Body::check(const Schema& schema) { FieldCheck{limits_}.check(*value_, schema); }

const Json* Body::find(const char* field) const {
  const auto found = value_->find(field);
  return found == value_->end() || found->is_null() ? nullptr : &*found;
}

bool Body::has(const char* field) const { return find(field) != nullptr; }
bool Body::is_object(const char* field) const { return has(field) && find(field)->is_object(); }
bool Body::is_text(const char* field) const { return has(field) && find(field)->is_string(); }

std::optional<bool> Body::flag(const char* field) const {
  if (!has(field)) return std::nullopt;
  return find(field)->get<bool>();
}

std::optional<int> Body::count(const char* field) const {
  if (!has(field)) return std::nullopt;
  return static_cast<int>(std::min<double>(find(field)->get<double>(), std::numeric_limits<int>::max()));
}

std::optional<double> Body::number(const char* field) const {
  if (!has(field)) return std::nullopt;
  return find(field)->get<double>();
}

std::optional<std::string> Body::word(const char* field) const {
  if (!has(field)) return std::nullopt;
  return text(field);
}

std::vector<std::string> Body::words(const char* field) const {
  return has(field) ? find(field)->get<std::vector<std::string>>() : std::vector<std::string>();
}

std::optional<TruncationSide> Body::truncation_side() const {
  const std::optional<std::string> side = word("truncation_direction");
  if (!side) return std::nullopt;
  return side == "left" ? TruncationSide::left : TruncationSide::right;
}

Body Body::object(const char* field) const {
  Body inner = *this;
  inner.value_ = std::shared_ptr<Json>(value_, &value_->at(field));
  return inner;
}

std::string Body::text(const char* field) const { return value_->at(field).get<std::string>(); }

Body::Inputs Body::texts(const char* field, const Columns& columns) const {
  const Json& value = value_->at(field);
  if (!value.is_array()) return {{text_in(value, columns, field)}};
  Inputs batch{.is_batch = true};
  for (const Json& item : value) batch.texts.push_back(text_in(item, columns, field));
  return batch;
}

Body::Inputs Body::sequences(const char* field, const Columns& columns) const {
  const Json& value = value_->at(field);
  if (!value.is_array() || !value.at(0).is_string()) return texts(field, columns);
  return {.texts = {text_in(value, columns, field)}, .is_bare_pair = value.size() == 2};
}

}  // namespace levin::server
