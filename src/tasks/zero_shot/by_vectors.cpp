#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

#include "levin/tasks/embedding.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/tables/named_classes.hpp"
#include "tasks/zero_shot/pipelines.hpp"

namespace levin::tasks {
namespace {

double dot(const TextVector& a, const TextVector& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

// What turns cosines into logits. Some encoders put all texts close together, which the variance of the
// names' vectors shows.
double scale_for(std::span<const TextVector> names) {
  constexpr double kSharpness = 8;
  constexpr double kLeastVariance = 0.08;
  TextVector mean{std::vector<float>(names.front().values.size())};
  for (const TextVector& name : names) {
    for (std::size_t i = 0; i < mean.values.size(); ++i)
      mean.values[i] += name.values[i] / static_cast<float>(names.size());
  }
  return kSharpness / std::max(1 - dot(mean, mean), kLeastVariance);
}

EmbeddingOptions with_wanted_prompt(const models::SavedModel& model) {
  const std::string wanted = models::undeclared_prompt(model);
  return {.prompt = wanted.empty() ? std::nullopt : std::optional(wanted), .normalize = true};
}

class ByVectors final : public ZeroShotPipeline {
 public:
  ByVectors(const models::SavedModel& model, const InferenceOptions& options)
      : embedder_(model, with_wanted_prompt(model), options) {}

  const TextModel& model() const override { return embedder_; }

 private:
  struct Names {
    CallOptions call;
    std::vector<TextVector> vectors;
    double scale = 0;
  };

  // A table's batches all have the same names, so the last ones are kept.
  std::shared_ptr<const Names> names_for(const CallOptions& call) const {
    const CallOptions key{.labels = call.labels,
                          .descriptions = call.descriptions,
                          .hypothesis_template = call.hypothesis_template,
                          .prompt = call.prompt,
                          .prompt_name = call.prompt_name};
    if (const std::scoped_lock lock(mutex_); last_ && last_->call == key) return last_;
    auto names = std::make_shared<Names>(Names{.call = key});
    std::vector<Text> batch;
    for (std::size_t id = 0; id < call.labels.size(); ++id) {
      const std::string text =
          class_text(call.labels[id], call.descriptions.empty() ? "" : call.descriptions[id]);
      batch.push_back(
          {hypothesis(call.hypothesis_template.value_or("{}"), text.empty() ? call.labels[id] : text)});
      if (std::ssize(batch) < embedder_.options().batch_size && id + 1 < call.labels.size()) continue;
      if (call.between_windows != nullptr && !names->vectors.empty()) (*call.between_windows)();
      std::ranges::move(embedder_(std::exchange(batch, {}), key), std::back_inserter(names->vectors));
    }
    names->scale = scale_for(names->vectors);
    const std::scoped_lock lock(mutex_);
    return last_ = names;
  }

  std::vector<Scores> scores(std::span<const Text> texts, const CallOptions& call) const override {
    if (call.multi_label || call.labels.size() < 2) {
      refuse(
          "an embedder can only choose among two or more `labels`; to judge each on its own (`multi_label`), "
          "use an NLI model");
    }
    if (texts.empty()) return {};
    const std::shared_ptr<const Names> names = names_for(call);
    CallOptions embedding = names->call;
    embedding.truncation_side = call.truncation_side;
    std::vector<Scores> all;
    for (const TextVector& text : embedder_(texts, embedding)) {
      std::vector<float> logits;
      logits.reserve(names->vectors.size());
      for (const TextVector& name : names->vectors)
        logits.push_back(static_cast<float>(names->scale * dot(text, name)));
      all.push_back({scores_of(logits, ScoreFunction::softmax), text.truncated});
    }
    return all;
  }

  Embedder embedder_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Names> last_;
};

}  // namespace

std::unique_ptr<Pipeline> open_by_vectors(const models::SavedModel& model, const InferenceOptions& options) {
  return std::make_unique<ByVectors>(model, options);
}

}  // namespace levin::tasks
