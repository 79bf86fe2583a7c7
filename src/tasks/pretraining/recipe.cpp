#include "tasks/pretraining/recipe.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "models/family.hpp"

namespace levin::tasks {
namespace {

// A model that sees its text so often would learn it by heart.
constexpr std::int64_t kPassesToRegularize = 25;

// Narrow models bear higher rates. One that is trained already needs a gentle one.
double classic_rate(const models::Config& config, bool is_trained) {
  double rate = 1e-4;
  if (config.width <= 512) rate = 2e-4;
  if (config.width <= 256) rate = 5e-4;
  if (config.width <= 128) rate = 1e-3;
  return is_trained ? rate / 2 : rate;
}

// Fewer tokens in a step make its gradient noisier, and a longer run has the time for smaller steps.
double modern_rate(const models::Config& config, RunSize size) {
  constexpr double kRate = 6e-3;  // At width 128, for 1,000 steps of 4,096 tokens.
  const double by_width = std::sqrt(128.0 / config.width);
  const double by_batch = std::sqrt(std::min(static_cast<double>(size.tokens_per_step) / 4096, 4.0));
  const double by_length = std::sqrt(std::min(1000 / static_cast<double>(size.steps), 1.0));
  return kRate * by_width * by_batch * by_length;
}

// Decay forgets an update in 1 / (rate x decay) steps, which should not be much less than half of the run.
// Text that comes again and again is better forgotten.
double modern_weight_decay(double rate, RunSize size) {
  const double for_whole_run = 1 / (rate * static_cast<double>(size.steps));
  if (size.passes >= kPassesToRegularize) return std::clamp(for_whole_run, 0.3, 2.0);
  return std::clamp(2 * for_whole_run, 0.01, 0.1);
}

// To two digits, so that it reads well, and is the same with every math library.
double rounded(double value) {
  const double scale = std::pow(10, 1 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

}  // namespace

PretrainingRecipe::PretrainingRecipe(std::string_view name) : is_modern_(name == "modern") {
  if (!is_modern_ && name != "classic") refuse("there is no recipe '{}'; use classic or modern", name);
}

models::Config PretrainingRecipe::new_model(std::string_view size) const {
  if (!is_modern_) return models::Config::of_size(size);
  models::Config config = models::Config::modern_of_size(size);
  // With BERT's deviation, the layers of a narrow model start out adding almost nothing to their input.
  config.initializer_range = std::max(config.initializer_range, 0.06 * 128 / config.width);
  return config;
}

ExampleOptions PretrainingRecipe::examples(const models::Config& config) const {
  if (!is_modern_) return {.next_sentence = has_next_sentences(config)};
  return {.next_sentence = false, .mask_rate = 0.3, .short_rate = 0, .always_mask = true};
}

std::int64_t PretrainingRecipe::steps(std::int64_t examples, std::int64_t batch_size,
                                      std::int64_t tokens_per_step, std::int64_t weights,
                                      bool is_trained) const {
  constexpr std::int64_t kPassesOfNewModel = 60;  // Small corpora begin to overfit about there.
  constexpr std::int64_t kPassesOfTrainedModel = 3;
  constexpr std::int64_t kLeastSteps = 20;
  constexpr std::int64_t kTokensPerWeight = 20;  // Beyond that, the time is better spent on a larger model.
  const std::int64_t usual = RunSize().steps;
  if (!is_modern_ && !is_trained) return usual;
  const std::int64_t passes = is_trained ? kPassesOfTrainedModel : kPassesOfNewModel;
  const std::int64_t most =
      is_trained ? usual : std::max(usual, kTokensPerWeight * weights / tokens_per_step);
  return std::clamp(passes * examples / batch_size, kLeastSteps, most);
}

Recipe PretrainingRecipe::training(const models::Config& config, bool is_trained, RunSize size,
                                   std::optional<double> rate) const {
  Recipe recipe{.steps = size.steps, .batch_size = 32, .learning_rate = classic_rate(config, is_trained)};
  // Published encoders were trained with AdamW, and on short texts Muon's update would take most of a step.
  if (!is_modern_ || is_trained) return recipe;
  recipe.optimizer = "muon";
  recipe.learning_rate = rate.value_or(rounded(modern_rate(config, size)));
  recipe.schedule = "wsd";
  recipe.warmup = 0.05;
  recipe.weight_decay = rounded(modern_weight_decay(*recipe.learning_rate, size));
  if (size.passes >= kPassesToRegularize) recipe.dropout = 0.1;
  return recipe;
}

// This norm's gain scales all logits, which start too flat.
std::vector<ParameterGroup> PretrainingRecipe::groups(bool is_trained) const {
  if (!is_modern_ || is_trained) return {};
  return {{.pattern = "head.norm", .rate_factor = 4}};
}

bool has_next_sentences(const models::Config& config) {
  return family_of(config).next_sentence_head != nullptr;
}

}  // namespace levin::tasks
