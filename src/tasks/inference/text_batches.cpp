#include "tasks/inference/text_batches.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "levin/models/encoder.hpp"
#include "models/folder_files.hpp"

namespace levin::tasks {

EncodedText encode(const Text& text, const Tokenizer& tokenizer, int sequence_length,
                   std::optional<TruncationSide> side) {
  const std::vector<std::int32_t> first = tokenizer.encode(text.first);
  const std::vector<std::int32_t> second = tokenizer.encode(text.second.value_or(""));
  ModelInput input = tokenizer.model_input(
      first, text.second ? std::optional(std::span(second)) : std::nullopt, sequence_length, side);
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

void expect_finite(std::span<const float> output) {
  if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); }))
    refuse("the model gives numbers that are not finite; its weights are damaged");
}

void run_examples(const Predictor& predictor, const InferenceOptions& options,
                  std::span<const Example> examples,
                  const std::function<void(std::size_t, std::span<const float>)>& sink) {
  // Memory follows the tokens, so long texts go in smaller batches.
  // On the CPU, more tokens than keep its threads busy only leave the cache.
  constexpr std::int64_t kTokensForAText = 256;
  std::int64_t most_tokens = kTokensForAText * options.batch_size;
  if (const RunInfo& run = predictor.info(); run.accelerator == AcceleratorKind::cpu)
    most_tokens = std::min<std::int64_t>(most_tokens, std::max(4096, 512 * run.threads));
  for (std::size_t done = 0; done < examples.size();) {
    if (options.stop.stop_requested()) throw Interrupted();
    std::int64_t room = most_tokens;
    std::size_t count = 0;
    for (; count < std::min<std::size_t>(examples.size() - done, options.batch_size); ++count) {
      room -= examples[done + count].tokens.at("input_ids").size();
      if (room < 0 && count > 0) break;
    }
    for (const Prediction& prediction : predictor(examples.subspan(done, count))) {
      const std::span output = prediction.front().values<float>();
      expect_finite(output);
      sink(done++, output);
    }
  }
}

void run_texts(const Predictor& predictor, const Tokenizer& tokenizer, const InferenceOptions& options,
               std::span<const Text> texts, const std::function<void(std::span<const float>, bool)>& sink,
               std::optional<TruncationSide> side) {
  while (!texts.empty()) {
    std::vector<Example> batch;
    std::vector<bool> truncated;
    for (const Text& text : texts.first(std::min<std::size_t>(texts.size(), options.batch_size))) {
      EncodedText encoded = encode(text, tokenizer, options.sequence_length, side);
      batch.push_back(std::move(encoded.example));
      truncated.push_back(encoded.truncated);
    }
    run_examples(predictor, options, batch,
                 [&](std::size_t index, std::span<const float> output) { sink(output, truncated[index]); });
    texts = texts.subspan(batch.size());
  }
}

std::vector<Logits> logits_of(const Predictor& predictor, const Tokenizer& tokenizer,
                              const InferenceOptions& options, std::span<const Text> texts,
                              std::optional<TruncationSide> side) {
  std::vector<Logits> all;
  const auto keep = [&](std::span<const float> output, bool truncated) {
    all.push_back({{output.begin(), output.end()}, truncated});
  };
  run_texts(predictor, tokenizer, options, texts, keep, side);
  return all;
}

}  // namespace levin::tasks
