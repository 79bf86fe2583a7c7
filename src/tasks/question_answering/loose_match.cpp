#include "tasks/question_answering/loose_match.hpp"

#include <cstdlib>
#include <string>
#include <tuple>
#include <vector>

#include "formats/cells.hpp"
#include "formats/utf8.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::tasks {
namespace {

bool is_quote(char32_t character) {
  return std::u32string_view(U"'\"`´ʼ‘’‚‛“”„‟′″‹›«»「」『』＂＇").find(character) !=
         std::u32string_view::npos;
}

bool is_dash(char32_t character) { return (character >= U'‐' && character <= U'―') || character == U'−'; }

// Accents, the vowels and finals of decomposed Hangul, and the voicing marks of narrow Katakana.
bool combines(char32_t character) {
  return text::has_property(character, text::kAccent) || (character >= 0x1160 && character <= 0x11ff) ||
         character == 0xff9e || character == 0xff9f;
}

// What is left of a text however it is typed.
struct Letters {
  explicit Letters(const CodePoints& text) {
    for (Span span; span.end < text.size();) {
      span = {span.end, span.end + 1};
      while (span.end < text.size() && combines(text.at(span.end))) ++span.end;
      const char32_t first = text.at(span.start);
      if (is_quote(first)) continue;
      if (text[span].size() == 1) {
        add(first >= 'A' && first <= 'Z' ? first - 'A' + 'a' : first, span);
        continue;
      }
      const std::string folded = formats::folded(text[span]);
      for (std::string_view rest = folded; !rest.empty();) add(formats::take_character(rest), span);
    }
  }

  void add(char32_t letter, Span source) {
    if (text::has_property(letter, text::kWhiteSpace)) return;
    if (is_dash(letter)) letter = '-';
    if (letter == '-' && letters.ends_with('-')) {  // A typewriter's dash is two.
      sources.back().end = source.end;
      return;
    }
    letters += letter;
    sources.push_back(source);
  }

  std::u32string letters;
  std::vector<Span> sources;  // Of each letter, in the text.
};

// Where each mention of `part` ends, in linear time (Knuth, Morris and Pratt).
std::vector<std::size_t> ends_of_mentions(std::u32string_view text, std::u32string_view part) {
  std::vector<std::size_t> borders(part.size() + 1);
  const auto advance = [&](std::size_t matched, char32_t letter) {
    while (matched > 0 && (matched == part.size() || part[matched] != letter)) matched = borders[matched];
    return part[matched] == letter ? matched + 1 : 0;
  };
  for (std::size_t i = 1; i < part.size(); ++i) borders[i + 1] = advance(borders[i], part[i]);
  std::vector<std::size_t> ends;
  for (std::size_t i = 0, matched = 0; i < text.size(); ++i) {
    matched = advance(matched, text[i]);
    if (matched == part.size()) ends.push_back(i + 1);
  }
  return ends;
}

}  // namespace

std::optional<Span> find_loosely(const CodePoints& context, std::string_view answer,
                                 std::optional<std::int32_t> start) {
  const CodePoints typed(answer);
  const Letters all(context);
  const auto cuts_word = [&](Span span) {
    return !context.parts_words(span.start) || !context.parts_words(span.end);
  };
  const auto rank = [&](Span span) {
    return std::tuple(span.start != start, cuts_word(span), std::abs(span.start - start.value_or(0)));
  };
  const auto find = [&](std::u32string_view part) {
    std::optional<Span> nearest;
    if (part.empty()) return nearest;
    for (const std::size_t end : ends_of_mentions(all.letters, part)) {
      Span span{all.sources[end - part.size()].start, all.sources[end - 1].end};
      if (!start && cuts_word(span)) continue;
      if (is_quote(typed.at(0)) && is_quote(context.at(span.start - 1))) --span.start;
      if (is_quote(typed.at(typed.size() - 1)) && is_quote(context.at(span.end))) ++span.end;
      if (!nearest || rank(span) < rank(*nearest)) nearest = span;
    }
    return nearest;
  };
  const std::u32string part = Letters(typed).letters;
  const std::optional<Span> found = find(part);
  return found || !part.ends_with('.') ? found : find(part.substr(0, part.size() - 1));
}

}  // namespace levin::tasks
