#include "text/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "levin/token_store.hpp"
#include "text/characters.hpp"
#include "text/pipeline/pipeline.hpp"
#include "text/words.hpp"

namespace levin::text {
namespace {

constexpr const char* kMultilingualModel = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

// French can be read without its accents. These marks are vowels, tones or other consonants.
bool loses_its_sound(char32_t character) {
  const auto within = [&](char32_t first, char32_t last) { return character >= first && character <= last; };
  const bool indic_or_southeast_asian = within(0x0900, 0x109f) || within(0x1780, 0x17ff);
  if (indic_or_southeast_asian) return classify(character) == CharacterClass::accent;
  // Vietnamese, composed or not.
  if (within(0x1ea0, 0x1ef9) || character == 0x0309 || character == 0x031b || character == 0x0323)
    return true;
  constexpr std::u32string_view kVoicedKana =
      U"がぎぐげござじずぜぞだぢづでどばびぶべぼぱぴぷぺぽガギグゲゴザジズゼゾダヂヅデドバビブベボパピプペポ";
  return within(0x3040, 0x30ff) && kVoicedKana.find(character) != std::u32string_view::npos;
}

// A Hangul syllable or a Chinese or Japanese character counts as two. Latin letters are left out.
int letters_in(char32_t character) {
  if (character >= 0x0370 && character < 0x1e00) return 1;
  return character >= 0x3040 && character < 0xd7b0 ? 2 : 0;
}

}  // namespace

// One emoji in a short text is no news.
bool Coverage::Share::exceeds(int percent) const { return lost >= 3 && 100 * lost > percent * all; }

Coverage Coverage::of(const TokenStore& store) {
  constexpr std::int64_t kSentences = 2000;
  Coverage coverage(store.tokenizer());
  const std::int64_t stride = store.sentence_count() / kSentences + 1;
  std::vector<std::int32_t> ids;
  for (std::int64_t sentence = 0; sentence < store.sentence_count(); sentence += stride) {
    ids.clear();
    store.append_sentence(sentence, ids);
    coverage.add_ids(ids);
  }
  return coverage;
}

bool Coverage::add(std::string_view text) {
  const std::int64_t bytes_before = bytes_in_long_words_.all;
  if (tokenizer_) {
    const std::vector<std::int32_t> ids = tokenizer_->with_special_tokens().encode(text);
    add_ids(ids);
    add_spelling(text, std::ssize(ids));
  }
  const bool limits_words = !tokenizer_ || Pipeline::of(*tokenizer_).has_berts_stages();
  for_each_word_span(text, options_, [&](std::span<const std::string_view> words) {
    for (const std::string_view word : words) {
      bytes_in_long_words_.all += std::ssize(word);
      if (limits_words && is_too_long(word)) bytes_in_long_words_.lost += std::ssize(word);
    }
  });
  for (; options_.strips_accents() && !text.empty(); ++stripped_letters_.all) {
    if (loses_its_sound(formats::take_character(text))) ++stripped_letters_.lost;
  }
  return bytes_in_long_words_.all > bytes_before;
}

void Coverage::add(const Coverage& sample, std::int64_t weight) {
  for (const auto share : {&Coverage::unknown_tokens_, &Coverage::bytes_in_long_words_,
                           &Coverage::stripped_letters_, &Coverage::spelled_tokens_}) {
    (this->*share).lost += weight * (sample.*share).lost;
    (this->*share).all += weight * (sample.*share).all;
  }
}

void Coverage::add_ids(const std::vector<std::int32_t>& ids) {
  unknown_tokens_.all += std::ssize(ids);
  unknown_tokens_.lost += std::ranges::count(ids, tokenizer_->special().unknown);
}

// An English vocabulary has the letters of some other scripts, but none of their words.
void Coverage::add_spelling(std::string_view text, std::int64_t tokens) {
  std::int64_t letters = 0;
  std::int64_t others = 0;
  while (!text.empty()) {
    const char32_t character = formats::take_character(text);
    letters += letters_in(character);
    if (letters_in(character) == 0 && character > ' ') ++others;
  }
  spelled_tokens_.all += tokens;
  if (letters > 3 * others && 5 * tokens > 4 * (letters + others)) spelled_tokens_.lost += tokens;
}

std::vector<std::string> Coverage::warnings() const {
  std::vector<std::string> warnings;
  if (bytes_in_long_words_.exceeds(5)) {
    warnings.push_back(fmt::format(
        "{}% of the text is in words of over 100 letters, each of which is read as one [UNK]. If it is in a "
        "script without spaces, such as Thai, put spaces between its words with a word segmenter, or use "
        "`model = {}`",
        bytes_in_long_words_.percent(), kMultilingualModel));
  }
  if (unknown_tokens_.exceeds(5)) {
    warnings.push_back(fmt::format(
        "{}% of the tokens are [UNK], which tells a model nothing: the vocabulary lacks their letters. Use a "
        "model for the text's language, such as `model = {}`, or pretrain with a vocabulary made from this "
        "text",
        unknown_tokens_.percent(), kMultilingualModel));
  } else if (spelled_tokens_.exceeds(50) && spelled_tokens_.lost >= 20) {
    warnings.push_back(
        fmt::format("{}% of the tokens are in texts that the vocabulary can only spell letter by letter, as "
                    "it lacks the words "
                    "of their script. Use a model for the text's language, such as `model = {}`",
                    spelled_tokens_.percent(), kMultilingualModel));
  }
  if (loses_marks()) {
    warnings.push_back(fmt::format(
        "{}% of the characters are or have vowel signs or other marks, which an uncased vocabulary strips as "
        "accents. Use `cased = true` for a vocabulary of your own, or a cased model such as {}",
        stripped_letters_.percent(), kMultilingualModel));
  }
  return warnings;
}

}  // namespace levin::text
