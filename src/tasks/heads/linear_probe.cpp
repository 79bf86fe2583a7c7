#include "tasks/heads/linear_probe.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/heads/frozen_pass.hpp"
#include "tasks/heads/matrix.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

constexpr int kSteps = 100;

/// Centres the features, and gives them a mean squared length of 1. One penalty then suits any encoder.
struct Standardizer {
  explicit Standardizer(std::span<const Array> features) : mean(features.front().size()) {
    const auto rows = static_cast<double>(features.size());
    for (const Array& row : features) {
      const std::span values = row.values<float>();
      for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += values[i] / rows;
    }
    double variance = 0;
    for (const Array& row : features) {
      const std::span values = row.values<float>();
      for (std::size_t i = 0; i < mean.size(); ++i) variance += std::pow(values[i] - mean[i], 2) / rows;
    }
    // Texts that are all alike to the encoder leave only rounding errors, which must not be blown up.
    constexpr double kLeastVariance = 1e-2;
    scale = 1 / std::sqrt(std::max(variance, kLeastVariance));
  }

  Array operator()(Array row) const {
    const std::span values = row.mutable_values<float>();
    for (std::size_t i = 0; i < mean.size(); ++i)
      values[i] = static_cast<float>((values[i] - mean[i]) * scale);
    return row;
  }

  /// Changes a head for standardized features into one for the features themselves.
  void fold_into(LinearHead& head) const {
    const std::span weights = head.weight.mutable_values<float>();  // [outputs, width]
    const std::span biases = head.bias.mutable_values<float>();
    for (std::size_t output = 0; output < biases.size(); ++output) {
      double bias = biases[output];
      for (std::size_t i = 0; i < mean.size(); ++i) {
        float& weight = weights[output * mean.size() + i];
        weight = static_cast<float>(weight * scale);
        bias -= weight * mean[i];
      }
      biases[output] = static_cast<float>(bias);
    }
  }

  std::vector<double> mean;
  double scale = 1;
};

// Of each flag. Most are rare, which is far from a bias of zero.
Array log_odds(std::span<const Array> flags) {
  std::vector<float> counts(flags.front().size(), 0.5);
  for (const Array& row : flags)
    std::ranges::transform(counts, row.values<float>(), counts.begin(), std::plus());
  for (float& count : counts) count = std::log(count / (static_cast<float>(flags.size()) + 1 - count));
  return counts;
}

// The names as a classifier of standardized features, times the chance that they mean what the rows show.
// That chance weighs this classifier's likelihood against that of guessing.
LinearHead head_of_names(Array names, std::span<const Example> examples) {
  constexpr float kLength = 5;
  const std::int64_t classes = names.shape()[0];
  LinearHead head{std::move(names), Array(DType::f32, {classes})};
  head.scale(kLength);
  double evidence = 0;
  for (const Example& example : examples) {
    const std::vector<double> scores =
        scores_of(head.logits(example.values.at("features")), ScoreFunction::softmax);
    const std::int32_t label = example.values.at("label").values<std::int32_t>().front();
    evidence += log_of_score(scores[label]) + std::log(classes);
  }
  head.scale(static_cast<float>(1 / (1 + std::exp(-evidence))));
  return head;
}

struct LinearModel {
  Linear head;

  Loss loss(Step& /*step*/, const Batch& batch) const {
    Tensor outputs = head(batch["features"]);
    if (batch.has("logits_of_names")) outputs = outputs + batch["logits_of_names"];
    if (batch["label"].rank() == 2) return mean(binary_cross_entropy(outputs, batch["label"]));
    if (outputs.dim(1) == 1) return mean(square(sum(outputs, 1) - batch["label"]));
    return mean(cross_entropy(outputs, batch["label"]));
  }
};

struct FrozenEncoder {
  SequenceModel model;

  Tensor forward(Step& step, const Batch& batch) const { return model.features(step, batch); }
};

}  // namespace

std::vector<float> LinearHead::logits(const Array& features) const {
  const std::span values = features.values<float>();
  std::vector<float> logits;
  for (const float start : bias.values<float>()) {
    const std::span of_output = weight.values<float>().subspan(logits.size() * values.size());
    logits.push_back(std::inner_product(values.begin(), values.end(), of_output.begin(), start));
  }
  return logits;
}

int LinearHead::likeliest(const Array& features) const {
  const std::vector<float> all = logits(features);
  return static_cast<int>(std::ranges::max_element(all) - all.begin());
}

void LinearHead::scale(float factor) {
  for (Array* values : {&weight, &bias}) {
    for (float& value : values->mutable_values<float>()) value *= factor;
  }
}

float spread_of(const LinearHead& head, std::span<const Array> features) {
  constexpr float kLeast = 1e-6F;
  double variance = 0;
  for (const Array& row : features) variance += variance_of(head.logits(row));
  return std::max(static_cast<float>(std::sqrt(variance / static_cast<double>(features.size()))), kLeast);
}

LinearHead with_spread(LinearHead head, std::span<const Array> features, float spread) {
  head.scale(spread / spread_of(head, features));
  return head;
}

LinearHead mixed(LinearHead head, const LinearHead& other, float share) {
  for (const auto part : {&LinearHead::weight, &LinearHead::bias}) {
    const std::span values = (head.*part).mutable_values<float>();
    std::ranges::transform(values, (other.*part).values<float>(), values.begin(),
                           [=](float own, float others) { return std::lerp(own, others, share); });
  }
  return head;
}

Model frozen_encoder(const models::SavedModel& start) {
  Parameters parameters;
  FrozenEncoder encoder{{parameters.root(), start.config, 1, {}, Pooling::mean}};
  start.load_into(parameters);
  return encoder;
}

std::vector<Array> frozen_features(const models::SavedModel& start, const Dataset& examples,
                                   const TrainingOptions& training) {
  return frozen_pass(frozen_encoder(start), examples, training);
}

LinearHead fit_linear_head(std::span<const Array> features, std::span<const Array> labels, int outputs,
                           int threads, const std::optional<Array>& names) {
  const bool has_flags = !labels.front().shape().empty();
  const bool regression = outputs == 1 && !has_flags;
  const Standardizer standardize(features);
  std::vector<Example> examples;
  examples.reserve(features.size());
  for (std::size_t i = 0; i < features.size(); ++i) {
    examples.push_back({.values = {{"features", standardize(features[i])}, {"label", labels[i]}}});
  }
  const std::optional<LinearHead> prior =
      names ? std::optional(head_of_names(*names, examples)) : std::nullopt;
  if (prior) {
    for (Example& example : examples)
      example.values["logits_of_names"] = prior->logits(example.values.at("features"));
  }

  // On the sum of the losses. Between two classes the softmax has twice the weights that it needs.
  const double of_classes = outputs == 2 ? 0.6 : 0.1;
  const double penalty = regression || has_flags ? 4 : of_classes;
  const Adam adam{.learning_rate = regression ? 0.05 : 0.3,
                  .weight_decay = penalty / static_cast<double>(examples.size())};
  Parameters parameters;
  const LinearModel model{
      {parameters.root() / "head", features.front().size(), outputs, {.init = Init::zeros()}}};
  if (has_flags) parameters.set("head.bias", log_odds(labels));
  TrainingStep step(model, adam,
                    {.accelerator = {.kind = AcceleratorKind::cpu, .threads = threads},
                     .precision = precision_named("32")});
  const Schedule schedule = cosine_schedule();
  for (int done = 0; done < kSteps; ++done) step(examples, schedule(done, kSteps));
  step.close();

  LinearHead head{parameters.get("head.weight"), parameters.get("head.bias")};
  if (prior) {
    const std::span weights = head.weight.mutable_values<float>();
    std::ranges::transform(weights, prior->weight.values<float>(), weights.begin(), std::plus());
  }
  standardize.fold_into(head);
  return head;
}

}  // namespace levin::tasks
