#pragma once

#include <functional>
#include <span>

#include "levin/tasks/inference.hpp"

/// From texts to a model's examples, and through the model in batches.
namespace levin::tasks {

struct EncodedText {
  Example example;
  bool truncated = false;
};

EncodedText encode(const Text& text, const Tokenizer& tokenizer, int sequence_length,
                   std::optional<TruncationSide> side = std::nullopt);

/// Checks the options, and takes the model's own length where they name none.
InferenceOptions resolved(InferenceOptions options, const models::SavedModel& model);

/// Refuses a model that gave anything else.
void expect_finite(std::span<const float> output);

/// Gives `sink` the model's first output for each example, in order.
void run_examples(const Predictor& predictor, const InferenceOptions& options,
                  std::span<const Example> examples,
                  const std::function<void(std::size_t index, std::span<const float> output)>& sink);

/// Gives `sink` the model's first output for each text, in order, and whether the text was truncated.
void run_texts(const Predictor& predictor, const Tokenizer& tokenizer, const InferenceOptions& options,
               std::span<const Text> texts,
               const std::function<void(std::span<const float> output, bool truncated)>& sink,
               std::optional<TruncationSide> side = std::nullopt);

std::vector<Logits> logits_of(const Predictor& predictor, const Tokenizer& tokenizer,
                              const InferenceOptions& options, std::span<const Text> texts,
                              std::optional<TruncationSide> side);

}  // namespace levin::tasks
