// text-embeddings-inference's /tokenize, and the counts of tokens in other answers.

#include <fmt/core.h>

#include <array>

#include "server/call_fields.hpp"
#include "server/service.hpp"

namespace levin::server {
namespace {

using tasks::Text;

// Where each code point starts, and then the text's end.
std::vector<std::size_t> byte_offsets(std::string_view text) {
  std::vector<std::size_t> offsets;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool continues_code_point = (text[at] & 0xc0) == 0x80;
    if (!continues_code_point) offsets.push_back(at);
  }
  offsets.push_back(text.size());
  return offsets;
}

// As in text-embeddings-inference, offsets count bytes, and only the template's tokens are special.
JsonValue token_list(const Tokenizer& tokenizer, std::string_view text, const std::vector<Token>& tokens,
                     bool adds_special) {
  constexpr std::array<std::int32_t, 1> kPlaceOfText{-1};
  const std::vector<std::size_t> offsets = byte_offsets(text);
  JsonValue list = JsonValue::array();
  const auto push = [&list](std::int32_t id, std::string_view letters, std::optional<std::size_t> start,
                            std::optional<std::size_t> stop) {
    list.push(JsonValue::object(
        {{"id", id}, {"text", letters}, {"special", !start.has_value()}, {"start", start}, {"stop", stop}}));
  };
  const ModelInput layout = tokenizer.model_input(kPlaceOfText);
  for (const std::int32_t id : layout.ids) {
    if (id != kPlaceOfText.front()) {
      if (adds_special) push(id, tokenizer.vocabulary().token(id), std::nullopt, std::nullopt);
      continue;
    }
    for (const Token& token : tokens) {
      const std::size_t start = offsets.at(token.start);
      const std::size_t stop = offsets.at(token.end);
      push(token.id, text.substr(start, stop - start), start, stop);
    }
  }
  return list;
}

Work tokenize(const Tokenizer& tokenizer, const Body& body) {
  constexpr std::size_t kMostBytes = 200'000;  // The answer can have 70 times as many.
  std::vector<Text> inputs = body.texts("inputs").texts;
  std::size_t bytes = 0;
  for (const Text& text : inputs) bytes += text.first.size();
  if (bytes > kMostBytes)
    throw Refusal(413, fmt::format("the texts to tokenize may have {} bytes in all", kMostBytes), "inputs");
  Work work = work_for(&tokenizer, std::move(inputs), {}, body,
                       [&](std::span<const Text> texts, const tasks::CallOptions& /*chosen*/) {
                         std::vector<std::vector<Token>> tokens;
                         for (const Text& text : texts)
                           tokens.push_back(tokenizer.encode_with_offsets(text.first));
                         return tokens;
                       });
  work.render = [&tokenizer, adds_special = body.flag("add_special_tokens").value_or(true)](
                    std::span<const Text> texts, std::span<const Output> outputs) {
    JsonValue lists = JsonValue::array();
    for (std::size_t i = 0; i < texts.size(); ++i)
      lists.push(
          token_list(tokenizer, texts[i].first, answer_in<std::vector<Token>>(outputs[i]), adds_special));
    return lists;
  };
  return work;
}

}  // namespace

void add_tokenize_route(Service& service) {
  using namespace schemas;
  const Schema offset = any_of({whole(), null()});
  const Schema token =
      object({required("id", whole()), required("text", string()), required("special", flag()),
              required("start", offset, "In bytes."), required("stop", offset)});
  service.routes["/tokenize"].push_back(
      {.name = "tokens",
       .request = object(
           {required("inputs", texts()),
            {"add_special_tokens", flag(), "Whether to add [CLS] and its like. It is true by default."},
            model_field()}),
       .answer = list(list(token)),
       .example = JsonValue::object({{"inputs", "Where is my card?"}}),
       .work = std::bind_front(tokenize, std::cref(service.model.own().tokenizer()))});
}

std::size_t tokens_read(const tasks::TextModel& model, std::span<const Text> texts,
                        std::span<const Output> outputs) {
  const Tokenizer& tokenizer = model.tokenizer();
  std::size_t tokens = 0;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    // A text that was cut may be very long, so it is not read again.
    if (outputs[i].truncated) {
      tokens += model.options().sequence_length;
      continue;
    }
    const std::vector<std::int32_t> first = tokenizer.encode(texts[i].first);
    const ModelInput input = texts[i].second
                                 ? tokenizer.model_input(first, tokenizer.encode(*texts[i].second))
                                 : tokenizer.model_input(first);
    tokens += input.ids.size();
  }
  return tokens;
}

}  // namespace levin::server
