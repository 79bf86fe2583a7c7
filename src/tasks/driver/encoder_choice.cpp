#include "tasks/driver/encoder_choice.hpp"

#include <algorithm>

#include "formats/utf8.hpp"
#include "text/characters.hpp"

namespace levin::tasks {
namespace {

/// Short words are left out, since an English vocabulary has most strings of up to three letters.
struct WordCounts {
  std::int64_t known = 0;
  std::int64_t all = 0;

  void add_word(std::string_view word, bool is_first, const Tokenizer& english) {
    constexpr std::int64_t kLeastLetters = 4;
    const auto letters = static_cast<std::int64_t>(formats::count_characters(word));
    if (letters < std::ssize(word)) {
      // A script without spaces has several words in one run of letters.
      all += (letters + kLeastLetters - 1) / kLeastLetters;
    } else if (letters >= kLeastLetters) {
      const std::vector<std::int32_t> ids = english.encode(word);
      const bool is_known = ids.size() == 1 && ids.front() != english.special().unknown;
      const bool may_be_a_name = text::is_upper(word.front()) && text::is_lower(word.back()) && !is_first;
      known += is_known ? 1 : 0;
      all += is_known || !may_be_a_name ? 1 : 0;
    }
  }

  void add_text(std::string_view text, const Tokenizer& english) {
    constexpr std::int64_t kEnoughWords = 200;
    const std::int64_t limit = all + kEnoughWords;
    const char* const first = text.data();
    const char* start = first;
    while (!text.empty() && all < limit) {
      const char* const end = text.data();
      if (text::is_alphabetic(formats::take_character(text))) continue;
      add_word({start, end}, start == first, english);
      start = text.data();
    }
    add_word({start, text.data()}, start == first, english);
  }
};

}  // namespace

// English prose has about 90% of its words whole, and medical titles over half. The nearest languages have
// 20%.
Language language_of(std::span<const Text> texts, const Tokenizer& english) {
  constexpr double kLeastKnown = 0.4;
  constexpr double kFewTexts = 0.1;
  constexpr double kMostTexts = 0.6;
  double judged = 0;
  double foreign = 0;
  for (const Text& text : texts) {
    WordCounts words;
    words.add_text(text.first, english);
    if (text.second) words.add_text(*text.second, english);
    if (words.all == 0) {
      // A text without words is foreign if the vocabulary lacks its signs, as it does emoji.
      const std::vector<std::int32_t> ids = english.encode(text.first);
      words.all = 2 * std::ranges::count(ids, english.special().unknown) > std::ssize(ids) ? 1 : 0;
    }
    judged += words.all > 0 ? 1 : 0;
    foreign += static_cast<double>(words.known) < kLeastKnown * static_cast<double>(words.all) ? 1 : 0;
  }
  if (foreign <= kFewTexts * judged) return Language::english;
  return foreign < kMostTexts * judged ? Language::mixed : Language::other;
}

EncoderChoice plain_choice(Language language, const std::string& for_english) {
  if (language == Language::english) return {for_english, "the texts are English"};
  return {kMultilingualEncoder,
          language == Language::mixed ? "some of the texts are not English" : "the texts are not English"};
}

}  // namespace levin::tasks
