#include "tasks/heads/explanation.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/fail.hpp"
#include "formats/utf8.hpp"
#include "models/heads.hpp"
#include "text/characters.hpp"

namespace levin::tasks {
namespace {

using text::CharacterClass;

constexpr std::size_t kWordsTriedAlone = 36;
constexpr std::size_t kFirstPassages = 12;
constexpr std::size_t kPassagesToDivide = 4;  // In each round,
constexpr std::size_t kPartsOfAPassage = 4;   // into so many parts.

struct Word {
  std::string_view text;
  std::size_t first_byte = 0;
  std::size_t start = 0;  // In code points.
  std::size_t end = 0;
  bool is_in_second = false;
};

bool is_apostrophe(char32_t character) { return character == U'\'' || character == U'’'; }

// A word is a run of letters, a run of punctuation, or a Chinese character. "Don't" is one word.
void add_words(std::string_view text, bool is_second, std::vector<Word>& words) {
  const std::size_t bytes = text.size();
  CharacterClass run = CharacterClass::space;
  for (std::size_t position = 0; !text.empty(); ++position) {
    const std::string_view rest = text;
    const char32_t character = formats::take_character(text);
    CharacterClass kind = text::classify(character);
    const bool joins_letters = run == CharacterClass::letter && is_apostrophe(character) && !text.empty() &&
                               text::classify(text::first_character(text)) == CharacterClass::letter;
    const bool is_mark = joins_letters || kind == CharacterClass::accent || kind == CharacterClass::ignored;
    if (is_mark) kind = run;
    if (kind != CharacterClass::space) {
      if (!is_mark && (kind != run || kind == CharacterClass::chinese))
        words.push_back({rest, bytes - rest.size(), position, position, is_second});
      words.back().text = {words.back().text.data(), text.data()};
      words.back().end = position + 1;
    }
    run = kind;
  }
}

// No two spaces meet and no two words merge, since either would give the model a token that is new. Earlier
// words keep their places.
void erase(std::string& text, const Word& first, const Word& last) {
  const std::string_view before = std::string_view(text).substr(0, first.first_byte);
  std::string_view after = std::string_view(text).substr(last.first_byte + last.text.size());
  const auto left = before.empty() ? CharacterClass::space : text::classify(text::last_character(before));
  if (left == CharacterClass::space) after = text::trim_start(after);
  const bool would_merge = (left == CharacterClass::letter || left == CharacterClass::accent) &&
                           !after.empty() &&
                           text::classify(text::first_character(after)) == CharacterClass::letter;
  const std::size_t kept = after.empty() ? before.find_last_not_of(' ') + 1 : before.size();
  text = std::string(before.substr(0, kept)).append(would_merge ? " " : "").append(after);
}

// The words [first, end), and how far the output falls without them.
struct Passage {
  std::size_t first = 0;
  std::size_t end = 0;
  double weight = 0;

  std::size_t size() const { return end - first; }
};

Text without(Text text, std::span<const Word> words, std::vector<Passage> passages) {
  std::ranges::sort(passages, std::greater(), &Passage::first);
  for (const Passage& passage : passages) {
    const std::span all = words.subspan(passage.first, passage.size());
    const std::span in_second(std::ranges::find(all, true, &Word::is_in_second), all.end());
    const std::span in_first = all.first(all.size() - in_second.size());
    if (!in_first.empty()) erase(text.first, in_first.front(), in_first.back());
    if (!in_second.empty()) erase(text.second.value(), in_second.front(), in_second.back());
  }
  return text;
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

// For each list of passages, the output for the text without them.
using Outputs = std::function<std::vector<double>(const std::vector<std::vector<Passage>>& deletions)>;

std::vector<Passage> weigh_passages(std::size_t words, double whole, const Outputs& outputs_without) {
  std::vector<Passage> tried;
  std::vector<Passage> untried;
  add_parts({0, words}, words <= kWordsTriedAlone ? words : kFirstPassages, untried);
  // Enough rounds to reach single words, and one for passages that come to matter only then.
  int rounds = 2;
  for (std::size_t reach = kFirstPassages; reach < words; reach *= kPartsOfAPassage) ++rounds;
  while (!untried.empty()) {
    std::vector<std::vector<Passage>> deletions;
    deletions.reserve(untried.size());
    for (const Passage& passage : untried) deletions.push_back({passage});
    const std::vector<double> outputs = outputs_without(deletions);
    for (std::size_t i = 0; i < untried.size(); ++i)
      tried.push_back({untried[i].first, untried[i].end, whole - outputs[i]});
    untried = --rounds > 0 ? next_round(tried) : std::vector<Passage>();
  }
  return tried;
}

// Two words that say the same hide each other. So the heaviest words are weighed again without the first of
// them, and once more without the next, and each gets the mean of its weights.
void weigh_again(std::vector<Passage>& passages, double whole, const Outputs& outputs_without) {
  constexpr std::size_t kCandidates = 10;
  constexpr std::size_t kTimes = 2;
  std::ranges::stable_sort(passages, std::greater(), &Passage::weight);
  std::vector<Passage*> candidates;
  for (Passage& passage : passages) {
    if (passage.size() == 1 && candidates.size() < kCandidates) candidates.push_back(&passage);
  }
  if (candidates.empty()) return;
  std::vector<Passage> gone;
  double rest = whole - candidates.front()->weight;
  auto heaviest = candidates.begin();
  while (gone.size() < kTimes && candidates.size() > 1) {
    gone.push_back(**heaviest);
    candidates.erase(heaviest);
    std::vector deletions(candidates.size(), gone);
    for (std::size_t i = 0; i < candidates.size(); ++i) deletions[i].push_back(*candidates[i]);
    const std::vector<double> outputs = outputs_without(deletions);
    for (std::size_t i = 0; i < candidates.size(); ++i)
      candidates[i]->weight +=
          (rest - outputs[i] - candidates[i]->weight) / static_cast<double>(gone.size() + 1);
    const auto lowest = std::ranges::min_element(outputs);
    heaviest = candidates.begin() + (lowest - outputs.begin());
    rest = *lowest;
  }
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
  const Outputs outputs_without = [&](const std::vector<std::vector<Passage>>& deletions) {
    std::vector<Text> texts;
    texts.reserve(deletions.size());
    for (const std::vector<Passage>& passages : deletions) texts.push_back(without(text, words, passages));
    if (call.between_windows != nullptr) (*call.between_windows)();
    std::vector<double> outputs;
    for (const Logits& logits : model.logits(texts, call.truncation_side, call.between_windows))
      outputs.push_back(has_rivals ? log_odds(logits.values, output) : logits.values[output]);
    return outputs;
  };
  const double whole = outputs_without(std::vector<std::vector<Passage>>(1)).front();
  std::vector<Passage> tried = weigh_passages(words.size(), whole, outputs_without);
  weigh_again(tried, whole, outputs_without);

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
