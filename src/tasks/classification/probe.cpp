#include "tasks/classification/probe.hpp"

#include <algorithm>
#include <numeric>

#include "core/random.hpp"

namespace levin::tasks {
namespace {

// More rows would make a better start, but not a better end. Rare classes get a few in any case.
std::vector<LabelledText> sample_of(LabelledTexts texts, const TaskData& data) {
  constexpr std::int64_t kEnoughRows = 3000;
  constexpr int kEnoughOfAClass = 8;
  const std::int64_t rows = std::ssize(texts);
  if (rows <= kEnoughRows) return {texts.begin(), texts.end()};
  std::vector<int> taken(data.head.labels.size());
  std::vector<LabelledText> sample;
  for (std::int64_t i = 0; i < rows; ++i) {
    const LabelledText& text = texts[random::shuffled_index(0, i, rows)];
    const bool is_rare = !data.is_regression() && taken[static_cast<int>(text.target)]++ < kEnoughOfAClass;
    if (i < kEnoughRows || is_rare) sample.push_back(text);
  }
  return sample;
}

std::vector<float> logits_of(const LinearHead& head, const Array& row) {
  const std::span features = row.values<float>();
  const std::span weights = head.weight.values<float>();  // [classes, width]
  std::vector<float> logits;
  for (const float bias : head.bias.values<float>()) {
    const auto of_class = weights.subspan(logits.size() * features.size());
    logits.push_back(std::inner_product(features.begin(), features.end(), of_class.begin(), bias));
  }
  return logits;
}

}  // namespace

Probe::Probe(models::SavedModel start, const TaskData& data, TrainingOptions training)
    : start_(std::move(start)), data_(data), training_(std::move(training)) {}

LinearHead Probe::head_for_training_rows() {
  if (!training_head_) training_head_ = fit(training_rows());
  return *training_head_;
}

LinearHead Probe::head_for_all_rows() { return fit(all_rows()); }

std::vector<HeldOutLogits> Probe::cross_validate() {
  constexpr std::size_t kFolds = 4;
  const Rows rows = all_rows();
  // Dealt out in the order of their classes, the rows give each fold its share of each class.
  std::vector<std::size_t> order(rows.targets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return rows.targets[row]; });

  std::vector<HeldOutLogits> results;
  for (std::size_t fold = 0; fold < std::min(kFolds, order.size()); ++fold) {
    Rows others;
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (i % kFolds == fold) continue;
      others.features.push_back(rows.features[order[i]]);
      others.targets.push_back(rows.targets[order[i]]);
    }
    const LinearHead head = fit(others);
    for (std::size_t i = fold; i < order.size(); i += kFolds) {
      const double target = rows.targets[order[i]];
      if (std::ranges::count(others.targets, target) > 0)
        results.push_back({logits_of(head, rows.features[order[i]]), static_cast<int>(target)});
    }
  }
  return results;
}

std::vector<HeldOutLogits> Probe::validate() {
  const LinearHead head = head_for_training_rows();
  const auto& [features, targets] = validation_rows();
  std::vector<HeldOutLogits> results;
  results.reserve(targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i)
    results.push_back({logits_of(head, features[i]), static_cast<int>(targets[i])});
  return results;
}

Probe::Rows Probe::encode(LabelledTexts texts) const {
  const std::vector<LabelledText> sample = sample_of(texts, data_);
  Rows rows{frozen_features(start_, *examples_of(sample, start_), training_)};
  for (const LabelledText& row : sample)
    rows.targets.push_back((row.target - data_.scale.mean) / data_.scale.deviation);
  return rows;
}

const Probe::Rows& Probe::training_rows() { return train_ ? *train_ : train_.emplace(encode(data_.train)); }

const Probe::Rows& Probe::validation_rows() {
  return validation_ ? *validation_ : validation_.emplace(encode(data_.validation));
}

Probe::Rows Probe::all_rows() {
  Rows rows = training_rows();
  std::ranges::copy(validation_rows().features, std::back_inserter(rows.features));
  std::ranges::copy(validation_rows().targets, std::back_inserter(rows.targets));
  return rows;
}

LinearHead Probe::fit(const Rows& rows) const {
  std::vector<Array> labels;
  labels.reserve(rows.targets.size());
  for (const double target : rows.targets) labels.push_back(label_array(target, data_.is_regression()));
  return fit_linear_head(rows.features, labels, data_.outputs(), training_.trainer.accelerator.threads);
}

}  // namespace levin::tasks
