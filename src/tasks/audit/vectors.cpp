#include "tasks/audit/vectors.hpp"

#include <algorithm>

#include "tasks/driver/default_recipe.hpp"
#include "tasks/heads/linear_probe.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/answer_stream.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {
namespace {

class FeatureModel final : public TextModel {
 public:
  FeatureModel(const models::SavedModel& model, int length, const InferenceOptions& options)
      : TextModel(model, {.sequence_length = length}, options, [&](const models::HeadInfo& /*head*/) {
          models::SavedModel headless = model;
          replace_head(headless, true);
          return frozen_encoder(headless);
        }) {}

  std::vector<Array> operator()(std::span<const Text> texts) const {
    std::vector<Array> features;
    run_texts(*this, predictor(), texts, {}, [&](std::span<const float> output, bool /*truncated*/) {
      features.emplace_back(std::vector(output.begin(), output.end()));
    });
    return features;
  }
};

}  // namespace

std::vector<Array> AuditEncoder::operator()(std::span<const Text* const> texts) const {
  const int length = std::min(kDefaultLength, model.config.max_positions);
  std::vector<Array> vectors(texts.size());
  std::vector<std::size_t> unknown;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const Array* found = known.find(*texts[i]);
    if (found != nullptr && !encode(*texts[i], model.tokenizer, std::min(length, known_length)).truncated) {
      vectors[i] = *found;
    } else {
      unknown.push_back(i);
    }
  }
  if (unknown.empty()) return vectors;
  const auto text_of = [&](std::size_t i) { return *texts[i]; };
  const auto keep = [&](std::size_t i, const Array& features) { vectors[i] = features; };
  warn(options, answer_each(FeatureModel(model, length, options), std::span<const std::size_t>(unknown),
                            text_of, keep));
  return vectors;
}

}  // namespace levin::tasks
