#include "tasks/pretraining/review.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "formats/utf8.hpp"
#include "tasks/pretraining/masking.hpp"
#include "text/characters.hpp"

namespace levin::tasks {
namespace {

using Ids = std::span<const std::int32_t>;

constexpr std::size_t kShortestSentence = 8;
constexpr std::size_t kLongestSentence = 28;
constexpr std::size_t kShortestWord = 3;  // In bytes.

// From the start of an example to a full stop, or else to the end of a word. It has no special token.
Ids first_sentence(Ids ids, const Tokenizer& tokenizer) {
  if (!ids.empty() && ids.front() == tokenizer.special().cls) ids = ids.subspan(1);
  std::size_t whole_words = 0;
  for (std::size_t i = 0; i < std::min(ids.size(), kLongestSentence); ++i) {
    if (tokenizer.special().contains(ids[i])) return ids.first(i);
    if (!tokenizer.continues_word(ids[i])) whole_words = i;
    const std::string token = tokenizer.decode(ids.subspan(i, 1));
    if (i + 1 < kShortestSentence || (token != "." && token != "。")) continue;
    const bool ends_abbreviation = !tokenizer.continues_word(ids[i - 1]) &&
                                   tokenizer.decode(ids.subspan(i - 1, 1)).size() < kShortestWord;
    if (!ends_abbreviation) return ids.first(i + 1);
  }
  return ids.first(whole_words);
}

bool has_letter(std::string_view word) {
  while (!word.empty()) {
    if (text::is_alphabetic(formats::take_character(word))) return true;
  }
  return false;
}

// The place of a word of one token, from the middle on. The shortest words are a last resort.
std::optional<std::size_t> word_to_hide(Ids sentence, const Tokenizer& tokenizer) {
  std::optional<std::size_t> short_word;
  for (std::size_t i = sentence.size() / 2; i + 1 < sentence.size(); ++i) {
    if (tokenizer.continues_word(sentence[i]) || tokenizer.continues_word(sentence[i + 1])) continue;
    const std::string word = tokenizer.decode(sentence.subspan(i, 1));
    if (!has_letter(word)) continue;
    if (word.size() >= kShortestWord) return i;
    if (!short_word) short_word = i;
  }
  return short_word;
}

std::string_view caution_for(const PretrainingReview& review) {
  if (!review.held_out) return " The model has trained on this text, so expect less of it on any other.";
  if (!review.same_documents) return "";
  return " The corpus has too few documents to spare whole ones, so this text is the end of some that the "
         "model trained on. Expect a higher loss on other documents.";
}

}  // namespace

ReviewSample::ReviewSample(const PretrainingData& corpus, const Tokenizer& tokenizer)
    : PretrainingData(false) {
  constexpr std::int64_t kEnoughTokens = 32768;  // Some 5,000 targets, which give the loss to within 0.05.
  for (std::int64_t i = 0, tokens = 0; i < corpus.size() && tokens < kEnoughTokens; ++i) {
    MaskedText& text =
        texts_.emplace_back(unmasked(corpus.text(random::shuffled_index(0, i, corpus.size()), {})));
    Draws draws(i);
    mask(text, tokenizer, {.always_mask = true}, draws);
    tokens += std::ssize(text.ids);
  }
}

double ReviewSample::loss_of(std::span<const float> log_probabilities) const {
  double sum = 0;
  double count = 0;
  for (const MaskedText& text : texts_) {
    for (const std::int32_t id : text.targets) sum -= log_probabilities[id];
    count += static_cast<double>(text.targets.size());
  }
  return sum / std::max(count, 1.0);
}

std::vector<FilledMask> ReviewSample::filled_by(const models::SavedModel& model) const {
  constexpr std::size_t kSentences = 3;
  constexpr int kGuesses = 3;
  const Tokenizer& tokenizer = model.tokenizer;
  // So few tokens are not worth an accelerator's time to compile.
  const MaskFiller fill(model, {.run = {.accelerator = {.kind = AcceleratorKind::cpu, .threads = 1}}});
  std::vector<FilledMask> filled;
  for (const MaskedText& masked : texts_) {
    const std::vector<std::int32_t> ids = unmasked(masked).ids;
    const Ids sentence = first_sentence(ids, tokenizer);
    if (sentence.size() < kShortestSentence) continue;
    std::vector<std::int32_t> shown(sentence.begin(), sentence.end());
    const std::optional<std::size_t> place = word_to_hide(sentence, tokenizer);
    if (!place) continue;
    shown[*place] = tokenizer.special().mask;
    const std::string text = tokenizer.decode(shown);
    if (std::ranges::count(filled, text, &FilledMask::text) > 0) continue;
    // Decoding loses a little, so the text may not come back as these tokens.
    if (tokenizer.with_special_tokens().encode(text) != shown) continue;
    filled.push_back({text, tokenizer.decode(sentence.subspan(*place, 1)), fill(text, kGuesses).front()});
    if (filled.size() == kSentences) break;
  }
  return filled;
}

std::vector<std::string> warnings_of(const PretrainingReview& review, const ReviewedRun& run) {
  constexpr double kShareWithoutContext = 0.9;
  constexpr double kNoise = 0.05;
  constexpr std::int64_t kManyPasses = 40;
  if (review.starting_loss && review.loss > *review.starting_loss + kNoise) {
    return {
        fmt::format("training made the model worse: its masked-word loss rose from {:.2f} to {:.2f}. Try a "
                    "lower rate (`recipe.learning_rate`) or fewer steps (`recipe.steps`)",
                    *review.starting_loss, review.loss)};
  }
  // A new model starts about there.
  if (const double at_random = std::log(run.vocabulary_size); !(review.loss < at_random + 1)) {
    return {
        fmt::format("training went astray: the masked-word loss is {:.2f}, and random guesses give {:.2f}. "
                    "Try a lower rate (`recipe.learning_rate`)",
                    review.loss, at_random)};
  }
  std::vector<std::string> warnings;
  const bool has_overfitted = run.rise > kNoise;
  if (has_overfitted) {
    warnings.push_back(fmt::format(
        "the run overfitted: after step {} the validation loss rose by {:.2f}, as the model began "
        "to learn its training text by heart. It is saved as it was at that step. More text helps, "
        "and more steps do not",
        run.best_step, run.rise));
  }
  if (review.loss > kShareWithoutContext * review.frequency_loss) {
    const bool has_used_text = has_overfitted || (run.is_modern && run.passes >= kManyPasses);
    const char* faster = run.is_trained  ? ""
                         : run.is_modern ? ", or go on from a trained model (`model`)"
                                         : ", try `recipe = modern`, or go on from a trained model (`model`)";
    warnings.push_back(
        fmt::format("the model has learnt no context yet: its masked-word loss is {:.2f}, and word "
                    "frequencies alone give {:.2f}. It needs more text{}{}",
                    review.loss, review.frequency_loss,
                    has_used_text ? "" : " or many more steps (`recipe.steps`)", faster));
  }
  return warnings;
}

ReportSection report_section(const PretrainingReview& review) {
  ReportSection section{
      .title = "Masked words", .text = describe(review), .header = {"Text", "Word", "Guesses"}};
  for (const FilledMask& example : review.examples) {
    std::string guesses;
    for (const Guess& guess : example.guesses)
      guesses += fmt::format("{}{} ({:.0f}%)", guesses.empty() ? "" : ", ", guess.token, 100 * guess.score);
    section.rows.push_back({example.text, example.word, guesses});
  }
  return section;
}

std::string describe(const PretrainingReview& review) {
  return fmt::format(
      "With 15% of the {} text masked, the loss is {:.2f}{} and {:.1f}% of the guesses are right. "
      "Word frequencies alone give a loss of {:.2f}.{}",
      review.held_out ? "validation" : "training", review.loss,
      review.starting_loss ? fmt::format(" (at the start: {:.2f})", *review.starting_loss) : "",
      100 * review.accuracy, review.frequency_loss, caution_for(review));
}

}  // namespace levin::tasks
