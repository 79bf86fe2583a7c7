#include "server/body.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

namespace levin::server {
namespace {

using Json = nlohmann::json;

[[noreturn]] void refuse_type(const char* field, std::string_view expected) {
  throw Refusal(422, fmt::format("\"{}\" must be {}", field, expected), field);
}

[[noreturn]] void refuse_empty(const char* field) {
  throw Refusal(400, fmt::format("\"{}\" cannot be empty, nor hold an empty text", field), field);
}

std::string text_in(const Json& value, const char* field, const char* expected) {
  if (!value.is_string()) refuse_type(field, expected);
  if (value.get_ref<const std::string&>().empty()) refuse_empty(field);
  return value;
}

// A value takes up to 50 times its bytes in memory, so those that no request needs are not built.
void expect_few_values(std::string_view json, std::size_t most_texts) {
  const std::size_t most = 4 * most_texts + 1024;
  std::size_t values = 0;
  bool is_in_text = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') is_in_text = !is_in_text;
    if (is_in_text && json[at] == '\\') ++at;
    if (!is_in_text && (json[at] == ',' || json[at] == '[' || json[at] == '{') && ++values > most)
      throw Refusal(413,
                    fmt::format("the body has too many values; a request may have {} texts, and no token ids",
                                most_texts));
  }
}

}  // namespace

Body::Body(std::string_view json, std::size_t most_texts) : most_texts_(most_texts) {
  expect_few_values(json, most_texts);
  try {
    value_ = std::make_shared<Json>(Json::parse(json));
  } catch (const Json::parse_error& error) {
    throw Refusal(400, fmt::format("the body is not JSON in UTF-8, from byte {} on", error.byte));
  } catch (const Json::out_of_range&) {
    throw Refusal(400, "the body has a number that is too large");
  }
  if (!value_->is_object()) throw Refusal(422, "the body must be a JSON object");
}

const Json* Body::find(const char* field) const {
  const auto found = value_->find(field);
  return found == value_->end() || found->is_null() ? nullptr : &*found;
}

const Json& Body::require(const char* field) const {
  const Json* value = find(field);
  if (value == nullptr) throw Refusal(422, fmt::format("\"{}\" is required", field), field);
  return *value;
}

bool Body::is_object(const char* field) const { return find(field) != nullptr && find(field)->is_object(); }
bool Body::is_text(const char* field) const { return find(field) != nullptr && find(field)->is_string(); }

Body Body::object(const char* field) const {
  const Json* value = find(field);
  if (value != nullptr && !value->is_object()) refuse_type(field, "an object");
  Body inner = *this;
  inner.value_ = value != nullptr ? std::shared_ptr<const Json>(value_, value) : std::make_shared<Json>();
  return inner;
}

std::optional<bool> Body::flag(const char* field) const {
  const Json* value = find(field);
  if (value == nullptr) return std::nullopt;
  if (!value->is_boolean()) refuse_type(field, "true or false");
  return value->get<bool>();
}

std::optional<int> Body::count(const char* field) const {
  const Json* value = find(field);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number_unsigned() || *value == 0) refuse_type(field, "a whole number above 0");
  return static_cast<int>(
      std::min<std::uint64_t>(value->get<std::uint64_t>(), std::numeric_limits<int>::max()));
}

std::optional<std::string> Body::word(const char* field) const {
  const Json* value = find(field);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) refuse_type(field, "a string");
  return value->get<std::string>();
}

std::optional<std::string> Body::choice(const char* field, const std::vector<std::string>& known) const {
  std::optional<std::string> given = word(field);
  if (!given) return std::nullopt;
  for (char& letter : *given) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (std::ranges::count(known, *given) == 0)
    refuse_type(field, fmt::format("\"{}\"", fmt::join(known, "\" or \"")));
  return given;
}

std::optional<TruncationSide> Body::truncation_side() const {
  const std::optional<std::string> side = choice("truncation_direction", {"left", "right"});
  if (!side) return std::nullopt;
  return side == "left" ? TruncationSide::left : TruncationSide::right;
}

std::string Body::text(const char* field) const { return text_in(require(field), field, "a string"); }

void Body::expect_count(const Json& list, const char* field) const {
  if (list.empty()) refuse_empty(field);
  if (list.size() > most_texts_)
    throw Refusal(
        413, fmt::format("\"{}\" has {} texts, and a request may have {}", field, list.size(), most_texts_),
        field);
}

std::vector<tasks::Text> Body::texts(const char* field) const {
  constexpr const char* kExpected = "a string or a list of strings";
  const Json& value = require(field);
  if (!value.is_array()) return {{text_in(value, field, kExpected)}};
  // Clients that send ids have made them with OpenAI's tokenizer, so the vectors would be wrong in silence.
  if (!value.empty() && (value[0].is_array() && !value[0].empty() ? value[0][0] : value[0]).is_number())
    refuse_type(field, "text, not token ids. In LangChain, set check_embedding_ctx_length=False");
  expect_count(value, field);
  std::vector<tasks::Text> texts;
  for (const Json& item : value) texts.push_back({text_in(item, field, kExpected)});
  return texts;
}

Body::Sequences Body::sequences(const char* field) const {
  constexpr const char* kExpected = R"(a text, a pair ["a", "b"], or a batch such as [["a"], ["b"], ["c"]])";
  const auto sequence_in = [&](const Json& list) {
    if (!list.is_array() || list.empty() || list.size() > 2) refuse_type(field, kExpected);
    tasks::Text text{text_in(list[0], field, kExpected)};
    if (list.size() == 2) text.second = text_in(list[1], field, kExpected);
    return text;
  };
  const Json& value = require(field);
  if (!value.is_array()) return {{{text_in(value, field, kExpected)}}};
  if (!value.empty() && !value[0].is_array()) return {{sequence_in(value)}};
  expect_count(value, field);
  Sequences batch{.is_batch = true};
  for (const Json& item : value) batch.texts.push_back(sequence_in(item));
  return batch;
}

}  // namespace levin::server
