#include "levin/tasks/fill_mask.hpp"

#include "core/fail.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/table_pipeline.hpp"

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
  const std::vector<double> known(scores.begin(), scores.begin() + tokenizer.vocabulary().size());
  std::vector<Guess> guesses;
  for (const std::int32_t id : best_of(known, count))
    guesses.push_back({tokenizer.decode({&id, 1}), id, known[id]});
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

JsonValue to_json(const std::vector<std::vector<Guess>>& masks) {
  JsonValue all = JsonValue::array();
  for (const std::vector<Guess>& guesses : masks) {
    JsonValue list = JsonValue::array();
    for (const auto& [token, id, score] : guesses)
      list.push(JsonValue::object({{"token", token}, {"id", id}, {"score", JsonValue::score(score)}}));
    all.push(std::move(list));
  }
  return JsonValue::object({{"masks", std::move(all)}});
}

class MaskPipeline final : public PipelineOf<MaskFiller> {
 public:
  using PipelineOf::PipelineOf;

  std::size_t texts_in_a_row() const override { return 1; }

 private:
  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const override {
    std::vector<JobAnswer> answers;
    for (const Text& text : texts)
      answers.push_back(
          {to_json(model()(text.first, call.top > 0 ? call.top : MaskFiller::kDefaultGuesses))});
    return answers;
  }
};

// A sentence-transformers folder is for vectors, even if it kept this head.
bool claims(const models::SavedModel& model) { return !are_known(model.modules) && has_word_head(model); }

}  // namespace

JobKind fill_mask_job() { return {{"fill-mask"}, open_pipeline<MaskPipeline>, claims}; }

bool MaskFiller::accepts(const models::SavedModel& model) { return has_word_head(model); }

MaskFiller::MaskFiller(const models::SavedModel& model, InferenceOptions options)
    : TextModel(model, {}, std::move(options),
                [&](const models::HeadInfo& /*head*/) { return load_probabilities(model); }) {}

std::vector<std::vector<Guess>> MaskFiller::operator()(std::string_view text, int count) const {
  if (count < 1) refuse("the number of guesses must be at least 1, not {}", count);
  Example example = models::make_example(
      tokenizer().model_input(tokenizer().encode(with_own_masks(std::string(text), tokenizer()))));
  const auto ids = example.tokens.at("input_ids").values<std::int32_t>();
  if (std::ssize(ids) > options().sequence_length) {
    refuse("the text has {} tokens, and the model takes at most {}", ids.size(), options().sequence_length);
  }
  for (std::int32_t position = 0; position < std::ssize(ids); ++position) {
    if (ids[position] == tokenizer().special().mask) example.target_positions.push_back(position);
  }
  if (example.target_positions.empty()) {
    refuse("the text has no [MASK]; write it in capitals, in the place of each word to guess");
  }

  const Array scores = predictor()(example).front();  // [masks, outputs]
  const std::int64_t outputs = scores.shape().back();
  std::vector<std::vector<Guess>> guesses;
  for (std::int64_t start = 0; start < scores.size(); start += outputs) {
    guesses.push_back(likeliest(scores.values<float>().subspan(start, outputs), tokenizer(), count));
  }
  return guesses;
}

}  // namespace levin::tasks
