#include <algorithm>

#include "core/fail.hpp"
#include "levin/tasks/tagging.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/spans/token_model.hpp"
#include "tasks/tagging/tags.hpp"

namespace levin::tasks {
namespace {

models::HeadInfo head_of(const models::SavedModel& model) {
  if (!Tagger::accepts(model)) refuse("the model has no head that tags words; `task = tagging` trains one");
  return labelled_head(model, family_of(model.config).names.token_classifier);
}

struct Guess {
  int tag = 0;
  double score = 0;
  int margin = -1;  // The tokens to the nearer end of its window.
};

// A token that is in two windows has its tag from the one in which it sees more on its shorter side.
void add_guesses(const Window& window, std::span<const float> logits, std::size_t tags,
                 std::vector<Guess>& guesses) {
  for (int i = 0; i < window.count; ++i) {
    Guess& guess = guesses[window.first + i];
    const int margin = std::min(i, window.count - 1 - i);
    if (margin <= guess.margin) continue;
    const std::vector<double> scores =
        scores_of(logits.subspan((window.offset + i) * tags, tags), ScoreFunction::softmax);
    const auto best = std::ranges::max_element(scores);
    guess = {static_cast<int>(best - scores.begin()), *best, margin};
  }
}

// Each of the `given` words starts with the first token that lies in it. One may have none.
std::vector<Word> as_given(std::span<const Span> given, std::span<const Word> found) {
  std::vector<Word> words;
  for (const Span& span : given) {
    const auto first = std::ranges::upper_bound(found, span.start, {}, &Word::end);
    const bool has_token = first != found.end() && first->start < span.end;
    words.push_back(
        {has_token ? first->first_token : 0, has_token ? first->end_token : 0, span.start, span.end});
  }
  return words;
}

Entities entities_in(std::string_view text, std::span<const Word> words, std::span<const Guess> guesses,
                     std::span<const Tag> meanings) {
  std::vector<Tag> tags;
  std::vector<Span> spans;
  for (const Word& word : words) {
    tags.push_back(word.first_token < word.end_token ? meanings[guesses[word.first_token].tag] : Tag());
    spans.push_back({word.start, word.end});
  }
  Entities entities = entities_of(tags, spans, CodePoints(text));
  auto entity = entities.begin();
  for (const Chunk& chunk : chunks_of(tags)) {
    for (const Word& word : words.subspan(chunk.first, chunk.end - chunk.first))
      entity->score += guesses[word.first_token].score / static_cast<double>(chunk.end - chunk.first);
    ++entity;
  }
  return entities;
}

// `given` has the words of each text, or is empty.
std::vector<Entities> tag(const Tagger& tagger, const Predictor& predictor,
                          std::span<const std::string_view> texts, std::span<const JoinedWords> given,
                          const CallOptions& call) {
  const std::vector<Tag> meanings = parse_tags(tagger.head().labels);
  std::vector<WindowedText> windowed;
  std::vector<std::vector<Guess>> guesses;
  for (const std::string_view text : texts) {
    windowed.emplace_back(text, tagger.tokenizer(), tagging_windows(tagger.options().sequence_length));
    guesses.emplace_back(windowed.back().tokens.size());
  }
  run_windows(predictor, tagger.options(), windowed, call,
              [&](std::size_t text, const Window& window, std::span<const float> logits) {
                add_guesses(window, logits, meanings.size(), guesses[text]);
              });
  std::vector<Entities> entities;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::vector<Word>& found = windowed[i].words;
    entities.push_back(
        entities_in(texts[i], given.empty() ? found : as_given(given[i].spans, found), guesses[i], meanings));
  }
  return entities;
}

}  // namespace

bool Tagger::accepts(const models::SavedModel& model) {
  return model.head.architecture.ends_with(models::kTokenClassification);
}

Tagger::Tagger(const models::SavedModel& model, InferenceOptions options)
    : TextModel(model, head_of(model), std::move(options), [&](const models::HeadInfo& labelled) {
        return TokenModel::load(model, family_of(model.config).names.token_classifier,
                                static_cast<int>(labelled.labels.size()));
      }) {}

std::vector<Entities> Tagger::operator()(std::span<const Text> texts, const CallOptions& call) const {
  std::vector<std::string_view> plain;
  for (const Text& text : texts) {
    if (text.second) refuse("tagging takes one text, not a pair; name its column (`text_columns`)");
    plain.emplace_back(text.first);
  }
  return tag(*this, predictor(), plain, {}, call);
}

std::vector<Entities> Tagger::tag_words(std::span<const std::vector<std::string>> sentences) const {
  const std::vector<JoinedWords> joined(sentences.begin(), sentences.end());
  std::vector<std::string_view> texts;
  texts.reserve(joined.size());
  for (const JoinedWords& sentence : joined) texts.emplace_back(sentence.text);
  return tag(*this, predictor(), texts, joined, {});
}

}  // namespace levin::tasks
