#include "tasks/text_batches.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "levin/models/encoder.hpp"
#include "models/folder_files.hpp"

namespace levin::tasks {

EncodedText encode(const Text& text, const Tokenizer& tokenizer, int sequence_length) {
  const std::vector<std::int32_t> first = tokenizer.encode(text.first);
  const std::vector<std::int32_t> second = tokenizer.encode(text.second.value_or(""));
  ModelInput input = tokenizer.model_input(
      first, text.second ? std::optional(std::span(second)) : std::nullopt, sequence_length);
  // A blank text, and a template that adds nothing.
  if (input.ids.empty()) input = {.ids = {std::max(tokenizer.special().pad, 0)}, .types = {0}};
  return {models::make_example(input), input.truncated};
}

InferenceOptions resolved(InferenceOptions options, const models::SavedModel& model) {
  if (options.batch_size < 1) refuse("`batch_size` must be at least 1");
  if (options.sequence_length == 0) options.sequence_length = model.head.sequence_length;
  if (options.sequence_length == 0) options.sequence_length = model.config.max_positions;
  models::expect_length(options.sequence_length, model.config);
  return options;
}

void run_texts(const Predictor& predictor, const Tokenizer& tokenizer, const InferenceOptions& options,
               std::span<const Text> texts, const std::function<void(std::span<const float>, bool)>& sink) {
  while (!texts.empty()) {
    if (options.stop.stop_requested()) throw Interrupted();
    std::vector<Example> batch;
    std::vector<bool> truncated;
    // Memory follows the tokens, so long texts go in smaller batches.
    constexpr std::int64_t kTokensForAText = 256;
    std::int64_t room = kTokensForAText * options.batch_size;
    for (const Text& text : texts.first(std::min<std::size_t>(texts.size(), options.batch_size))) {
      EncodedText encoded = encode(text, tokenizer, options.sequence_length);
      room -= encoded.example.tokens.at("input_ids").size();
      if (room < 0 && !batch.empty()) break;
      batch.push_back(std::move(encoded.example));
      truncated.push_back(encoded.truncated);
    }
    const std::vector<Prediction> predictions = predictor(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const std::span output = predictions[i].front().values<float>();
      if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); })) {
        refuse("the model gives numbers that are not finite; its weights are damaged");
      }
      sink(output, truncated[i]);
    }
    texts = texts.subspan(batch.size());
  }
}

}  // namespace levin::tasks
