#include <algorithm>

#include "models/family.hpp"
#include "models/heads.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/zero_shot/pipelines.hpp"

namespace levin::tasks {
namespace {

class PairScorer final : public TextScorer {
 public:
  PairScorer(const models::SavedModel& model, const InferenceOptions& options)
      : TextScorer(model, labelled_head(model, family_of(model.config).names.classifier), options) {}
};

class ByEntailment final : public ZeroShotPipeline {
 public:
  ByEntailment(const models::SavedModel& model, const InferenceOptions& options, EntailmentIds ids)
      : scorer_(model, options), ids_(ids) {}

  const TextModel& model() const override { return scorer_; }

 private:
  static std::vector<std::string> hypotheses_of(const CallOptions& call) {
    std::vector<std::string> hypotheses;
    for (std::size_t id = 0; id < call.labels.size(); ++id) {
      std::string phrase = call.labels[id];
      if (!call.descriptions.empty() && !call.descriptions[id].empty())
        phrase += ": " + call.descriptions[id];
      hypotheses.push_back(hypothesis(call.hypothesis_template.value_or("This example is {}."), phrase));
    }
    return hypotheses;
  }

  // The pairs go a batch at a time, since a text is copied into each, and a server must be able to pause.
  std::vector<Logits> logits_of_pairs(std::span<const Text> texts, const CallOptions& call) const {
    const std::vector<std::string> hypotheses = hypotheses_of(call);
    const std::size_t count = texts.size() * hypotheses.size();
    const int batch_size = call.between_windows != nullptr ? 8 : scorer_.options().batch_size;
    std::vector<Logits> all;
    while (all.size() < count) {
      if (call.between_windows != nullptr && !all.empty()) (*call.between_windows)();
      std::vector<Text> pairs;
      for (std::size_t i = all.size(); i < count && std::ssize(pairs) < batch_size; ++i)
        pairs.push_back({texts[i / hypotheses.size()].first, hypotheses[i % hypotheses.size()]});
      std::ranges::move(scorer_.logits(pairs, call.truncation_side, call.between_windows),
                        std::back_inserter(all));
    }
    return all;
  }

  Scores scores_of_text(std::span<const Logits> by_label, bool is_each_alone) const {
    std::vector<float> logits;
    bool truncated = false;
    for (const Logits& own : by_label) {
      const std::vector<float>& values = own.values;
      logits.push_back(values[ids_.entailment] - (is_each_alone ? values[ids_.contradiction] : 0));
      truncated = truncated || own.truncated;
    }
    return {scores_of(logits, is_each_alone ? ScoreFunction::sigmoid : ScoreFunction::softmax), truncated};
  }

  std::vector<Scores> scores(std::span<const Text> texts, const CallOptions& call) const override {
    const std::size_t labels = call.labels.size();
    const std::vector<Logits> logits = logits_of_pairs(texts, call);
    std::vector<Scores> all;
    all.reserve(texts.size());
    for (std::size_t i = 0; i < texts.size(); ++i)
      all.push_back(
          scores_of_text(std::span(logits).subspan(i * labels, labels), call.multi_label || labels == 1));
    return all;
  }

  PairScorer scorer_;
  EntailmentIds ids_;
};

}  // namespace

std::unique_ptr<Pipeline> open_by_entailment(const models::SavedModel& model, const InferenceOptions& options,
                                             EntailmentIds ids) {
  return std::make_unique<ByEntailment>(model, options, ids);
}

}  // namespace levin::tasks
