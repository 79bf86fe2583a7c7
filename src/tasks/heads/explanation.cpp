#include "tasks/heads/explanation.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "formats/utf8.hpp"
#include "models/heads.hpp"
#include "text/characters.hpp"

namespace levin::tasks {
namespace {

using text::CharacterClass;

constexpr std::size_t kWordsTriedAlone = 48;
constexpr std::size_t kFirstPassages = 16;
constexpr std::size_t kPassagesToDivide = 4;  // In each round,
constexpr std::size_t kPartsOfAPassage = 4;   // into so many parts.

struct Word {
  std::string_view text;
  std::size_t start = 0;  // In code points.
  std::size_t end = 0;
  bool is_in_second = false;
};

bool is_apostrophe(char32_t character) { return character == U'\'' || character == U'’'; }

// A word is a run of letters, a run of punctuation, or a Chinese character. "Don't" is one word.
void add_words(std::string_view text, bool is_second, std::vector<Word>& words) {
  CharacterClass run = CharacterClass::space;
  for (std::size_t position = 0; !text.empty(); ++position) {
    const char* const first_byte = text.data();
    const char32_t character = formats::take_character(text);
    CharacterClass kind = text::classify(character);
    const bool joins_letters = run == CharacterClass::letter && is_apostrophe(character) && !text.empty() &&
                               text::classify(text::first_character(text)) == CharacterClass::letter;
    const bool is_mark = joins_letters || kind == CharacterClass::accent || kind == CharacterClass::ignored;
    if (is_mark) kind = run;
    if (kind != CharacterClass::space) {
      if (!is_mark && (kind != run || kind == CharacterClass::chinese))
        words.push_back({{first_byte, 0}, position, position, is_second});
      words.back().text = {words.back().text.data(), text.data()};
      words.back().end = position + 1;
    }
    run = kind;
  }
}

// No two spaces meet and no two words merge, since either would give the model a token that is new.
std::string without(std::string_view text, const Word& first, const Word& last) {
  std::string_view before = text.substr(0, first.text.data() - text.data());
  std::string_view after = text.substr(last.text.data() + last.text.size() - text.data());
  if (before.empty() || after.empty()) return std::string(text::trim(before.empty() ? after : before));
  const CharacterClass left = text::classify(text::last_character(before));
  const CharacterClass right = text::classify(text::first_character(after));
  if (left == CharacterClass::space && right == CharacterClass::space) after = text::trim_start(after);
  const bool would_merge =
      right == CharacterClass::letter && (left == CharacterClass::letter || left == CharacterClass::accent);
  return std::string(before).append(would_merge ? " " : "").append(after);
}

// The words [first, end), and how far the output falls without them.
struct Passage {
  std::size_t first = 0;
  std::size_t end = 0;
  double weight = 0;

  std::size_t size() const { return end - first; }
};

Text without(const Text& text, std::span<const Word> words) {
  Text rest = text;
  const std::span in_second(std::ranges::find(words, true, &Word::is_in_second), words.end());
  const std::span in_first = words.first(words.size() - in_second.size());
  if (!in_first.empty()) rest.first = without(text.first, in_first.front(), in_first.back());
  if (!in_second.empty()) rest.second = without(text.second.value(), in_second.front(), in_second.back());
  return rest;
}

void add_parts(const Passage& whole, std::size_t count, std::vector<Passage>& parts) {
  count = std::min(count, whole.size());
  for (std::size_t i = 0; i < count; ++i)
    parts.push_back({whole.first + whole.size() * i / count, whole.first + whole.size() * (i + 1) / count});
}

// A probability near 1 hardly moves, whatever is deleted. Its log-odds do.
double log_odds(const std::vector<float>& logits, std::size_t output) {
  std::vector<float> others = logits;
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(output));
  const double best = std::ranges::max(others);
  double sum = 0;
  for (const float logit : others) sum += std::exp(logit - best);
  return logits[output] - best - std::log(sum);
}

// Takes the passages to divide next out of `tried`, and gives their parts. All but one are those that speak
// most for the output, and the last is the one that speaks most against it.
std::vector<Passage> next_round(std::vector<Passage>& tried) {
  std::ranges::stable_sort(tried, std::greater(), &Passage::weight);
  std::vector<Passage> parts;
  std::vector<Passage> kept;
  for (std::size_t rank = 0; rank < tried.size(); ++rank) {
    const Passage& passage = tried[rank];
    const bool matters = rank + 1 < kPassagesToDivide || (rank + 1 == tried.size() && passage.weight < 0);
    if (matters && passage.size() > 1) {
      add_parts(passage, kPartsOfAPassage, parts);
    } else {
      kept.push_back(passage);
    }
  }
  tried = std::move(kept);
  return parts;
}

}  // namespace

JsonValue explain(const TextScorer& model, const Text& text, int output, const CallOptions& call) {
  if (const std::size_t bytes = text.first.size() + text.second.value_or("").size();
      bytes > kMostExplainedBytes)
    refuse("`explain` takes texts of up to {} bytes, and one has {}", kMostExplainedBytes, bytes);
  std::vector<Word> words;
  add_words(text.first, false, words);
  if (text.second) add_words(*text.second, true, words);
  const bool has_rivals =
      model.head().labels.size() > 1 && model.head().problem_type != models::kMultiLabelProblem;
  const auto output_of = [&](const Logits& logits) {
    return has_rivals ? log_odds(logits.values, output) : logits.values[output];
  };

  constexpr int kMostRounds = 8;
  std::optional<double> whole;
  std::vector<Passage> tried;
  std::vector<Passage> untried;
  add_parts({0, words.size()}, words.size() <= kWordsTriedAlone ? words.size() : kFirstPassages, untried);
  for (int round = 1; !untried.empty(); ++round) {
    std::vector<Text> texts;
    texts.reserve(untried.size() + 1);
    for (const Passage& passage : untried)
      texts.push_back(without(text, std::span(words).subspan(passage.first, passage.size())));
    if (!whole) texts.push_back(text);
    if (call.between_windows != nullptr) (*call.between_windows)();
    const std::vector<Logits> logits = model.logits(texts, call.truncation_side, call.between_windows);
    if (!whole) whole = output_of(logits.back());
    for (std::size_t i = 0; i < untried.size(); ++i)
      tried.push_back({untried[i].first, untried[i].end, *whole - output_of(logits[i])});
    untried = round < kMostRounds ? next_round(tried) : std::vector<Passage>();
  }

  std::ranges::sort(tried, {}, &Passage::first);
  JsonValue list = JsonValue::array();
  for (const Passage& passage : tried) {
    const JsonValue weight = JsonValue::score(passage.weight / static_cast<double>(passage.size()));
    for (const Word& word : std::span(words).subspan(passage.first, passage.size())) {
      JsonValue item = JsonValue::object(
          {{"text", word.text}, {"start", word.start}, {"end", word.end}, {"weight", weight}});
      if (text.second) item.add("part", word.is_in_second ? 1 : 0);
      list.push(std::move(item));
    }
  }
  return list;
}

}  // namespace levin::tasks
