#include "text/pipeline/normalizers.hpp"

#include <utf8proc.h>

#include "core/fail.hpp"
#include "text/characters.hpp"
#include "text/pipeline/stages.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::text {
namespace {

using formats::JsonObject;

// `write` is given each character, and its bytes.
template <class Write>
Normalizer by_character(Write write) {
  return [write](std::string_view text, Rewriter& output) {
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t begin = at;
      const char32_t character = next_character(text, at);
      write(character, text.substr(begin, at - begin), output);
    }
  };
}

void clean(char32_t character, std::string_view bytes, Rewriter& output) {
  const CharacterClass kind = classify(character);
  if (kind == CharacterClass::ignored) return output.skip(bytes);
  output.copy(kind == CharacterClass::space ? " " : bytes);
}

void space_chinese(char32_t character, std::string_view bytes, Rewriter& output) {
  if (classify(character) != CharacterClass::chinese) return output.copy(bytes);
  output.copy(" ");
  output.insert(bytes);
  output.insert(" ");
}

void drop_accent(char32_t character, std::string_view bytes, Rewriter& output) {
  classify(character) == CharacterClass::accent ? output.skip(bytes) : output.copy(bytes);
}

void drop_mark(char32_t character, std::string_view bytes, Rewriter& output) {
  has_property(character, kAccent) ? output.skip(bytes) : output.copy(bytes);
}

void lower(char32_t character, std::string_view /*bytes*/, Rewriter& output) {
  if (character == U'İ') return output.expand("i\u0307");
  output.put(utf8proc_tolower(static_cast<std::int32_t>(character)));
}

void add_bert(const JsonObject& stage, Normalization& result) {
  const TokenizerOptions options{.cased = !stage.get("lowercase", true),
                                 .strip_accents = stage.has("strip_accents")
                                                      ? std::optional(stage.get<bool>("strip_accents"))
                                                      : std::nullopt,
                                 .split_chinese = stage.get("handle_chinese_chars", true)};
  if (stage.get("clean_text", true)) result.stages.push_back(by_character(clean));
  if (options.split_chinese) result.stages.push_back(by_character(space_chinese));
  if (options.strips_accents()) {
    result.stages.push_back(normal_form(false, false));
    result.stages.push_back(by_character(drop_accent));
  }
  if (!options.cased) result.stages.push_back(by_character(lower));
  result.effect = options;
}

Normalizer stripper(const JsonObject& stage) {
  return [left = stage.get("strip_left", true), right = stage.get("strip_right", true)](std::string_view text,
                                                                                        Rewriter& output) {
    const std::size_t lead = left ? leading_space(text) : 0;
    output.skip(text.substr(0, lead));
    text.remove_prefix(lead);
    output.copy(text.substr(0, text.size() - (right ? trailing_space(text) : 0)));
  };
}

std::string short_text(const JsonObject& stage, const std::string& key) {
  constexpr std::size_t kLongest = 64;
  auto text = stage.get<std::string>(key);
  if (text.size() > kLongest) refuse("{}: \"{}\" has over {} bytes", stage.source(), key, kLongest);
  return text;
}

Normalizer prepender(const JsonObject& stage) {
  return [prefix = short_text(stage, "prepend")](std::string_view text, Rewriter& output) {
    output.insert(prefix);
    output.copy(text);
  };
}

// Of regular expressions, converters from SentencePiece write only the one for a run of spaces.
Normalizer replacer(const JsonObject& stage) {
  const auto pattern = stage.get<JsonObject>("pattern");
  const bool is_run = pattern.has("Regex");
  if (is_run && pattern.get<std::string>("Regex") != " {2,}")
    refuse_setting(stage, "Replace pattern", pattern.get<std::string>("Regex"));
  const std::string sought = is_run ? "  " : short_text(pattern, "String");
  if (sought.empty()) refuse_setting(stage, "Replace pattern", sought);
  return [sought, is_run, content = short_text(stage, "content")](std::string_view text, Rewriter& output) {
    for (std::size_t at = 0; (at = text.find(sought)) != std::string_view::npos;) {
      const std::size_t end =
          is_run ? std::min(text.find_first_not_of(' ', at), text.size()) : at + sought.size();
      output.copy(text.substr(0, at));
      output.skip(text.substr(at, end - at));
      output.insert(content);
      text.remove_prefix(end);
    }
    output.copy(text);
  };
}

void add_stage(const JsonObject& stage, Normalization& result) {
  const auto type = stage.get<std::string>("type");
  std::vector<Normalizer>& stages = result.stages;
  if (type == "BertNormalizer") {
    add_bert(stage, result);
  } else if (type == "NFD" || type == "NFKD" || type == "NFC" || type == "NFKC") {
    stages.push_back(normal_form(type[2] == 'K', type.back() == 'C'));
  } else if (type == "Lowercase") {
    stages.push_back(by_character(lower));
    result.effect.strip_accents = result.effect.strips_accents();
    result.effect.cased = false;
  } else if (type == "StripAccents") {
    stages.push_back(by_character(drop_mark));
    result.effect.strip_accents = true;
  } else if (type == "Strip") {
    stages.push_back(stripper(stage));
  } else if (type == "Prepend") {
    stages.push_back(prepender(stage));
  } else if (type == "Replace") {
    stages.push_back(replacer(stage));
  } else if (type == "Precompiled") {
    if (!stage.get<std::string>("precompiled_charsmap", "").empty())
      stages.push_back(precompiled_normalizer(stage));
  } else {
    refuse_setting(stage, "normalizer", type);
  }
}

}  // namespace

AlignedText Normalization::apply(AlignedText text, std::vector<Rewriter>& rewriters) const {
  const std::size_t most_bytes = 16 * text.text.size() + 1024;  // NFKC gives at most 11 for one
  for (std::size_t index = 0; index < stages.size() && !text.text.empty(); ++index) {
    rewriters[index].start(text);
    stages[index](text.text, rewriters[index]);
    text = rewriters[index].finish();
    if (text.text.size() > most_bytes) refuse("the tokenizer's normalizer makes text over 16 times as long");
  }
  return text;
}

Normalization read_normalizer(const JsonObject& file) {
  Normalization result;
  for (const JsonObject& stage : stages_of(file, "normalizer", "normalizers")) add_stage(stage, result);
  return result;
}

}  // namespace levin::text
