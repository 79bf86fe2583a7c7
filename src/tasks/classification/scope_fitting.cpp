#include "tasks/classification/scope_fitting.hpp"

#include <algorithm>
#include <numeric>

#include "core/random.hpp"
#include "tasks/classification/folds.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/classification/scope_detector.hpp"

namespace levin::tasks {
namespace {

using Features = std::vector<std::vector<float>>;
using Rows = std::vector<LabelledText>;

class FeatureReader : public TextScorer {
 public:
  FeatureReader(const models::SavedModel& model, const InferenceOptions& options)
      : TextScorer(model, model.head, options, true) {}

  std::vector<Logits> operator()(std::span<const Text> texts) const { return logits(texts); }

  Features read(LabelledTexts rows) const {
    Features features;
    answer_each(*this, rows, std::mem_fn(&LabelledText::text),
                [&](const LabelledText& /*row*/, const Logits& each) { features.push_back(each.features); });
    return features;
  }
};

// Each row costs a pass through the model, so long texts count for more.
struct Quota {
  std::int64_t least_rows = 0;
  std::int64_t most_rows = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;

  bool takes(const Text& text) {
    constexpr std::int64_t kUsualBytes = 400;
    if (rows >= most_rows || (rows >= least_rows && bytes >= kUsualBytes * most_rows)) return false;
    ++rows;
    bytes += std::ssize(text.first) + std::ssize(text.second.value_or(""));
    return true;
  }
};

// With one quota, all rows share it. Otherwise each class has its own.
Rows sample_of(LabelledTexts rows, std::vector<Quota> quotas) {
  Rows sample;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    const LabelledText& row = rows[random::shuffled_index(0, i, std::ssize(rows))];
    if (quotas[quotas.size() == 1 ? 0 : static_cast<int>(row.target)].takes(row.text)) sample.push_back(row);
  }
  return sample;
}

ScopeDetector detector_of(const Rows& rows, const Features& features, std::span<const std::size_t> chosen,
                          const Features& none) {
  ScopeDetector::Classes classes;
  for (const std::size_t row : chosen) {
    const auto id = static_cast<std::size_t>(rows[row].target);
    classes.resize(std::max(classes.size(), id + 1));
    classes[id].emplace_back(features[row]);
  }
  return ScopeDetector::fit(classes, {none.begin(), none.end()});
}

Rows sample_of_none(std::span<const Text> texts) {
  Rows rows;
  for (const Text& text : texts) rows.push_back({text});
  return sample_of(rows, {{.least_rows = 50, .most_rows = 500}});
}

// Tuning draws its own rows nearer to their classes than new texts will be, and the more so the fewer they
// are. This is the logarithm of the ratio in the last layer, as it was measured on spare rows of small
// tables.
double nearness_of_tuned_rows(const TaskData& data) {
  constexpr double kForOneRow = 2.4;
  constexpr double kMost = 0.6;
  return std::min(kForOneRow * data.outputs() / static_cast<double>(data.train.size()), kMost);
}

}  // namespace

NamedArrays fit_scope(const TunedModels& models, const TaskData& data, std::span<const Text> none) {
  constexpr std::size_t kEnoughHeldRows = 40;
  constexpr std::int64_t kRowsInAll = 2000;
  const Quota of_a_class{.least_rows = 16,
                         .most_rows = std::clamp<std::int64_t>(kRowsInAll / data.outputs(), 16, 64)};
  const Rows rows = sample_of(data.train, std::vector(data.outputs(), of_a_class));
  const FeatureReader reader(models.saved, models.inference);
  const Features features = reader.read(rows);
  const Features of_none = reader.read(sample_of_none(none));
  std::vector<std::size_t> all(rows.size());
  std::iota(all.begin(), all.end(), 0);
  ScopeDetector detector = detector_of(rows, features, all, of_none);

  std::vector<ScopeDetector::Measures> judged;
  const Rows held = sample_of(data.validation, {{.least_rows = 100, .most_rows = 400}});
  for (const std::vector<float>& row : reader.read(held)) judged.push_back(detector.measures(row));
  if (held.size() < kEnoughHeldRows) {
    for (const Fold& fold : folds_of(rows, keys_of(rows, models.saved.tokenizer), kFolds)) {
      const ScopeDetector others = detector_of(rows, features, fold.train, of_none);
      for (const std::size_t row : fold.judged) {
        auto& [last, middle, margin] = judged.emplace_back(others.measures(features[row]));
        last += nearness_of_tuned_rows(data);
        margin += nearness_of_tuned_rows(data);
      }
    }
  }
  if (judged.empty()) return {};
  detector.calibrate(judged);
  return detector.stored_for(models.saved);
}

}  // namespace levin::tasks
