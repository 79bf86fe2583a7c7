#include "tasks/classification/probe.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "tasks/driver/selection.hpp"

namespace levin::tasks {
namespace {

// Rare classes get a few rows in any case.
std::vector<std::int64_t> sample_of(LabelledTexts texts, const TaskData& data) {
  constexpr int kEnoughOfAClass = 8;
  const std::int64_t rows = std::ssize(texts);
  std::vector<int> taken(data.head.labels.size());
  std::vector<std::int64_t> sample;
  for (std::int64_t i = 0; i < rows; ++i) {
    const std::int64_t row = rows <= kProbeRows ? i : random::shuffled_index(0, i, rows);
    const bool is_rare =
        !data.is_regression() && taken[static_cast<int>(texts[row].target)]++ < kEnoughOfAClass;
    if (i < kProbeRows || is_rare) sample.push_back(row);
  }
  return sample;
}

}  // namespace

Probe::Probe(RunExamples examples, const TaskData& data, std::optional<Array> names, TrainingOptions training)
    : examples_(std::move(examples)), data_(data), names_(std::move(names)), training_(std::move(training)) {}

LinearHead Probe::head_for_training_rows() {
  if (!training_head_) training_head_ = fit(training_rows());
  return *training_head_;
}

LinearHead Probe::head_for_all_rows() { return fit(all_rows()); }

std::vector<Probe::Judged> Probe::cross_validate(std::span<const Fold> folds) {
  const Rows rows = all_rows();
  std::vector<Judged> results;
  for (const Fold& fold : folds) {
    Rows others;
    for (const std::size_t row : fold.train) {
      others.features.push_back(rows.features.at(row));
      others.targets.push_back(rows.targets[row]);
    }
    const LinearHead head = fit(others);
    for (const std::size_t row : fold.judged) {
      const double target = rows.targets.at(row);
      results.push_back({.row = row,
                         .result = {head.logits(rows.features[row]), static_cast<int>(target)},
                         .knows_class = std::ranges::count(others.targets, target) > 0});
    }
  }
  return results;
}

std::vector<HeldOutLogits> Probe::logits(Split split) {
  const LinearHead head = head_for_training_rows();
  const auto& [features, targets] = split == Split::train ? training_rows() : validation_rows();
  std::vector<HeldOutLogits> results;
  results.reserve(targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i)
    results.push_back({head.logits(features[i]), static_cast<int>(targets[i])});
  return results;
}

Probe::Rows Probe::encode(LabelledTexts texts, const Dataset& examples) {
  if (texts.empty()) return {};
  const std::vector<std::int64_t> sample = sample_of(texts, data_);
  Selection selection;
  for (const std::int64_t row : sample) selection.add(examples, row);
  Rows rows{frozen_features(examples_.start, selection, training_)};
  for (const std::int64_t row : sample)
    rows.targets.push_back((texts[row].target - data_.scale.mean) / data_.scale.deviation);
  for (std::size_t i = 0; i < sample.size(); ++i)
    known_features_.add(texts[sample[i]].text, rows.features[i]);
  return rows;
}

const Probe::Rows& Probe::training_rows() {
  return train_ ? *train_ : train_.emplace(encode(data_.train, *examples_.train));
}

const Probe::Rows& Probe::validation_rows() {
  return validation_ ? *validation_ : validation_.emplace(encode(data_.validation, *examples_.validation));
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
  return fit_linear_head(rows.features, labels, data_.outputs(), training_.trainer.accelerator.threads,
                         names_);
}

}  // namespace levin::tasks
