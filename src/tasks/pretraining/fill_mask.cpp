#include "levin/tasks/fill_mask.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"

namespace levin::tasks {
namespace {

struct WordProbabilities {
  MaskedWordModel model;

  Tensor forward(Step& step, const Batch& batch) const { return softmax(model.forward(step, batch)); }
};

WordProbabilities load_probabilities(const models::SavedModel& saved) {
  expect_word_head(saved);
  Parameters parameters;
  WordProbabilities probabilities{{parameters.root(), saved.config}};
  load_whole_encoder(saved, parameters);
  return probabilities;
}

// A model may have more outputs than its vocabulary has tokens, to round up a size.
std::vector<Guess> likeliest(std::span<const float> scores, const Tokenizer& tokenizer, int count) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  std::vector<std::int32_t> ids(vocabulary.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto kept = ids.begin() + std::min(count, vocabulary.size());
  std::partial_sort(ids.begin(), kept, ids.end(), [&](std::int32_t a, std::int32_t b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : a < b;
  });
  std::vector<Guess> guesses;
  for (const std::int32_t id : std::span(ids.begin(), kept))
    guesses.push_back({tokenizer.decode({&id, 1}), id, scores[id]});
  return guesses;
}

std::string with_own_masks(std::string text, const Tokenizer& tokenizer) {
  constexpr std::string_view kUsual = "[MASK]";
  if (tokenizer.special().mask < 0) refuse("the model's tokenizer has no mask_token");
  const std::string& own = tokenizer.vocabulary().token(tokenizer.special().mask);
  for (std::size_t at = 0; (at = text.find(kUsual, at)) != std::string::npos; at += own.size())
    text.replace(at, kUsual.size(), own);
  return text;
}

}  // namespace

bool MaskFiller::accepts(const models::SavedModel& model) { return has_word_head(model); }

MaskFiller::MaskFiller(const models::SavedModel& model, const RunOptions& run)
    : tokenizer_(model.tokenizer),
      max_length_(model.config.max_positions),
      predictor_(load_probabilities(model), run) {}

std::vector<std::vector<Guess>> MaskFiller::operator()(std::string_view text, int count) const {
  if (count < 1) refuse("the number of guesses must be at least 1, not {}", count);
  Example example = models::make_example(
      tokenizer_.model_input(tokenizer_.encode_query(with_own_masks(std::string(text), tokenizer_))));
  const auto ids = example.tokens.at("input_ids").values<std::int32_t>();
  if (std::ssize(ids) > max_length_) {
    refuse("the text has {} tokens, and the model takes at most {}", ids.size(), max_length_);
  }
  for (std::int32_t position = 0; position < std::ssize(ids); ++position) {
    if (ids[position] == tokenizer_.special().mask) example.target_positions.push_back(position);
  }
  if (example.target_positions.empty()) {
    refuse("the text has no [MASK]; write it in capitals, in the place of each word to guess");
  }

  const Array scores = predictor_(example).front();  // [masks, outputs]
  const std::int64_t outputs = scores.shape().back();
  std::vector<std::vector<Guess>> guesses;
  for (std::int64_t start = 0; start < scores.size(); start += outputs) {
    guesses.push_back(likeliest(scores.values<float>().subspan(start, outputs), tokenizer_, count));
  }
  return guesses;
}

}  // namespace levin::tasks
