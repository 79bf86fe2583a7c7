#include "tasks/classification/comparison.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "tasks/classification/probe.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/driver/default_recipe.hpp"

namespace levin::tasks {
namespace {

// Whole classes, as many as fit, so that each has rows to learn from and rows to be judged on.
std::vector<LabelledText> sample_of(const TaskData& data) {
  constexpr int kEnoughRows = 400;
  const int of_a_class = std::max(kEnoughRows / data.outputs(), 4);
  std::vector<int> taken(data.outputs());
  std::vector<LabelledText> sample;
  for (std::int64_t i = 0; i < std::ssize(data.train); ++i) {
    const LabelledText& row = data.train[random::shuffled_index(0, i, std::ssize(data.train))];
    const auto id = static_cast<int>(row.target);
    if (id * of_a_class < kEnoughRows && taken[id]++ < of_a_class) sample.push_back(row);
  }
  return sample;
}

double probe_accuracy(models::SavedModel encoder, const TaskData& data, const TrainingOptions& training) {
  constexpr std::size_t kQuickFolds = 4;
  encoder.head = data.head;
  encoder.head.sequence_length = std::min(kDefaultLength, encoder.config.max_positions);
  std::shared_ptr<const Dataset> examples = examples_of(data.train, data.train, encoder);
  const std::vector<Fold> folds = folds_of(data.train, keys_of(data.train, encoder.tokenizer), kQuickFolds);
  Probe probe({std::move(encoder), examples, examples}, data, std::nullopt, training);
  std::vector<HeldOutLogits> results;
  for (const Probe::Judged& judged : probe.cross_validate(folds)) results.push_back(judged.result);
  return accuracy_of(results);
}

}  // namespace

// With few classes, tuning takes E5 ahead of MiniLM whatever their probes say.
EncoderChoice choose_classifying_encoder(const TaskData& data, Language language, const EncoderLoader& load,
                                         const TrainingOptions& training) {
  if (language == Language::english && data.is_regression() && data.has_pairs())
    return {kComparingEncoder, "the texts are English pairs with amounts"};
  const bool has_rival =
      language == Language::mixed || (language == Language::english && data.outputs() >= kManyClasses);
  if (!has_rival || data.is_regression() || data.has_pairs())
    return plain_choice(language, kClassifyingEncoder);

  const std::vector<LabelledText> sample = sample_of(data);
  EncoderChoice best{kClassifyingEncoder};
  std::string other = language == Language::mixed ? kMultilingualEncoder : kIntentEncoder;
  double best_score = probe_accuracy(load(best.model), {data.head, sample}, training);
  double other_score = probe_accuracy(load(other), {data.head, sample}, training);
  if (other_score > best_score) {
    std::swap(best.model, other);
    std::swap(best_score, other_score);
  }
  best.reason = fmt::format("{}, and its probe got {:.1f}% of {} rows right, against {:.1f}% for {}",
                            plain_choice(language, best.model).reason, 100 * best_score, sample.size(),
                            100 * other_score, other);
  return best;
}

}  // namespace levin::tasks
