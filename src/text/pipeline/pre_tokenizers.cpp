#include "text/pipeline/pre_tokenizers.hpp"

#include <utility>

#include "formats/utf8.hpp"
#include "text/characters.hpp"
#include "text/pipeline/byte_level.hpp"
#include "text/pipeline/stages.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::text {
namespace {

using formats::JsonObject;

enum class Run : std::uint8_t { dropped, alone, of_letters, of_others };

// Makes a word of each run of characters of one kind. `kind_of` takes a character and its properties.
template <class KindOf>
PreTokenizer by_runs(KindOf kind_of) {
  return [kind_of](const Words& input, Words& output, Rewriter& /*rewriter*/) {
    const std::span properties = character_properties();
    for (const Range word : input.ranges) {
      Run run = Run::dropped;
      std::uint32_t begin = word.begin;
      for (std::size_t next = word.begin; next < word.end;) {
        const auto at = static_cast<std::uint32_t>(next);
        const char32_t character = next_character(input.all.text, next);
        const Run kind = kind_of(character, properties[character]);
        if (kind == run && kind != Run::alone) continue;
        if (run != Run::dropped) output.ranges.push_back({begin, at});
        run = kind;
        begin = at;
      }
      if (run != Run::dropped) output.ranges.push_back({begin, word.end});
    }
  };
}

constexpr auto kAtSpaces = [](char32_t /*character*/, std::uint8_t properties) {
  return (properties & kWhiteSpace) != 0 ? Run::dropped : Run::of_letters;
};

constexpr auto kAtPunctuation = [](char32_t character, std::uint8_t /*properties*/) {
  return classify(character) == CharacterClass::punctuation ? Run::alone : Run::of_letters;
};

constexpr auto kAtWordEnds = [](char32_t character, std::uint8_t properties) {
  if ((properties & kWhiteSpace) != 0) return Run::dropped;
  return is_word_character(character) ? Run::of_letters : Run::of_others;
};

PreTokenizer at_digits(const JsonObject& stage) {
  const Run digit = stage.get("individual_digits", false) ? Run::alone : Run::of_others;
  return by_runs([digit](char32_t /*character*/, std::uint8_t properties) {
    return (properties & kNumber) != 0 ? digit : Run::of_letters;
  });
}

// `write` puts a word into the rewriter, and adds its ranges there.
template <class Write>
PreTokenizer rewriting(const Write& write) {
  return [write](const Words& input, Words& output, Rewriter& rewriter) {
    rewriter.start(input.all);
    for (std::uint32_t done = 0; const Range word : input.ranges) {
      rewriter.skip(input.all.text.substr(done, word.begin - done));
      write(input.all.part(word.begin, word.end), rewriter, output.ranges);
      done = word.end;
    }
    output.all = rewriter.finish();
  };
}

// The prefix comes from the same place as the word's first character.
void copy_with_prefix(std::string_view prefix, std::string_view word, Rewriter& rewriter) {
  std::size_t first = 0;
  next_character(word, first);
  rewriter.expand(prefix);
  rewriter.insert(word.substr(0, first));
  rewriter.copy(word.substr(first));
}

void add_space(AlignedText word, Rewriter& rewriter, std::vector<Range>& ranges) {
  const std::uint32_t begin = rewriter.size();
  word.text.starts_with(' ') ? rewriter.copy(word.text) : copy_with_prefix(" ", word.text, rewriter);
  ranges.push_back({begin, rewriter.size()});
}

void split_as_gpt2(const Words& input, Words& output, Rewriter& /*rewriter*/) {
  for (const Range word : input.ranges) add_gpt2_words(input.all.text, word, output.ranges);
}

// Writes a mark for each space, and may start a word at each mark.
struct Metaspace {
  std::string mark;
  bool before_first;
  bool before_later;
  bool splits;

  void operator()(AlignedText word, Rewriter& rewriter, std::vector<Range>& ranges) const {
    std::uint32_t begin = rewriter.size();
    const std::string_view text = word.text;
    const auto mark_bytes = [&](std::size_t at) -> std::size_t {
      if (text[at] == ' ') return 1;
      return text[at] == mark[0] && text.substr(at).starts_with(mark) ? mark.size() : 0;
    };
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
      const std::size_t marked = mark_bytes(at);
      for (end = at + marked; end < text.size() && mark_bytes(end) == 0;) ++end;
      if (marked == 0 && (before_later || (before_first && word.origins->begin == 0))) {
        copy_with_prefix(mark, text.substr(0, end), rewriter);
      } else {
        if (marked > 0) rewriter.copy(mark);
        rewriter.copy(text.substr(at + marked, end - at - marked));
      }
      if (splits || end == text.size())
        ranges.push_back({std::exchange(begin, rewriter.size()), rewriter.size()});
    }
  }
};

void add_metaspace(const JsonObject& stage, PreTokenization& result) {
  const auto scheme =
      stage.get<std::string>("prepend_scheme", stage.get("add_prefix_space", true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never")
    refuse_setting(stage, "prepend_scheme", scheme);
  result.space_mark = stage.get<std::string>("replacement");
  if (formats::count_characters(result.space_mark) != 1)
    refuse_setting(stage, "replacement", result.space_mark);
  result.needs_origins = result.needs_origins || scheme == "first";
  result.stages.push_back(rewriting(
      Metaspace{result.space_mark, scheme != "never", scheme == "always", stage.get("split", true)}));
}

void add_stage(const JsonObject& stage, PreTokenization& result) {
  const auto type = stage.get<std::string>("type");
  std::vector<PreTokenizer>& stages = result.stages;
  if (result.byte_level) refuse_setting(stage, "pre_tokenizer", type + " after ByteLevel");
  if (type == "BertPreTokenizer") {
    stages.insert(stages.end(), {by_runs(kAtSpaces), by_runs(kAtPunctuation)});
  } else if (type == "WhitespaceSplit") {
    stages.push_back(by_runs(kAtSpaces));
  } else if (type == "Whitespace") {
    stages.push_back(by_runs(kAtWordEnds));
  } else if (type == "Punctuation") {
    const auto behavior = stage.get<std::string>("behavior", "Isolated");
    if (behavior != "Isolated") refuse_setting(stage, "Punctuation behavior", behavior);
    stages.push_back(by_runs(kAtPunctuation));
  } else if (type == "Digits") {
    stages.push_back(at_digits(stage));
  } else if (type == "Metaspace") {
    add_metaspace(stage, result);
  } else if (type == "ByteLevel") {
    if (stage.get("add_prefix_space", true)) stages.push_back(rewriting(add_space));
    if (stage.get("use_regex", true)) stages.emplace_back(split_as_gpt2);
    result.byte_level = true;
    result.space_mark = kByteLevelSpace;
  } else {
    refuse_setting(stage, "pre_tokenizer", type);
  }
}

}  // namespace

PreTokenization read_pre_tokenizer(const JsonObject& file) {
  PreTokenization result;
  for (const JsonObject& stage : stages_of(file, "pre_tokenizer", "pretokenizers")) add_stage(stage, result);
  return result;
}

}  // namespace levin::text
