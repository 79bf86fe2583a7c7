#include "tasks/multi_label/thresholds.hpp"

#include <algorithm>
#include <cmath>

#include "tasks/heads/label_counts.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

using Outcomes = std::vector<HeldOutScores::Outcome>;

// The logits that are tried.
constexpr double kLowest = -4;
constexpr double kStep = 0.1;
constexpr int kCuts = 61;

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

// A row near a cut counts in part, so that F1 is smooth and its peak does not hang on one row.
std::vector<Hits> hits_by_cut(const Outcomes& outcomes) {
  constexpr double kBlur = 0.25;
  std::vector<Hits> hits(kCuts);
  for (const auto& [logit, is_due] : outcomes) {
    for (int cut = 0; cut < kCuts; ++cut) {
      const double share = sigmoid((logit - (kLowest + cut * kStep)) / kBlur);
      hits[cut] += {is_due ? 1.0 : 0.0, share, is_due ? share : 0.0};
    }
  }
  return hits;
}

// It is halfway from `prior` to the best where `halfway_at` rows have the label.
double shrunk_best(const std::vector<Hits>& hits, double prior, double halfway_at) {
  const auto best = std::ranges::max_element(hits, {}, &Hits::f1);
  const double own = kLowest + static_cast<double>(best - hits.begin()) * kStep;
  return prior + (own - prior) * best->truths / (best->truths + halfway_at);
}

void add_row(const ScoredRow& row, HeldOutScores& scores) {
  for (int id = 0; id < std::ssize(row.scores); ++id) {
    const double logit = log_of_score(row.scores[id]) - log_of_score(1 - row.scores[id]);
    scores.add(id, logit, std::ranges::binary_search(row.due, id));
  }
}

}  // namespace

// Most scores are far below any threshold, and would only take room.
void HeldOutScores::add(std::size_t label, double logit, bool is_due) {
  if (is_due || logit > kLowest - 2) by_label_[label].push_back({static_cast<float>(logit), is_due});
}

void HeldOutScores::update(std::span<const Array> flags_and_logits) {
  const std::span flags = flags_and_logits[0].values<float>();
  const std::span logits = flags_and_logits[1].values<float>();
  for (std::size_t i = 0; i < flags.size(); ++i) add(i % by_label_.size(), logits[i], flags[i] > 0);
}

MetricValues HeldOutScores::compute() const {
  const std::vector<double> least = thresholds();
  Hits all;
  for (std::size_t label = 0; label < by_label_.size(); ++label) {
    for (const auto& [logit, is_due] : by_label_[label]) all.add(is_due, sigmoid(logit) >= least[label]);
  }
  return {{"micro_f1", all.f1()}};
}

std::vector<double> HeldOutScores::thresholds() const {
  constexpr double kUsualLogit = -0.6;  // For true probabilities, the best threshold is half of the best F1.
  std::vector<std::vector<Hits>> own;
  std::vector<Hits> all(kCuts);
  for (const Outcomes& outcomes : by_label_) {
    own.push_back(hits_by_cut(outcomes));
    for (int cut = 0; cut < kCuts; ++cut) all[cut] += own.back()[cut];
  }
  const double shared = shrunk_best(all, kUsualLogit, 20);
  std::vector<double> thresholds;
  thresholds.reserve(own.size());
  for (const std::vector<Hits>& hits : own)
    thresholds.push_back(std::round(1000 * sigmoid(shrunk_best(hits, shared, 100))) / 1000);
  return thresholds;
}

std::vector<double> thresholds_for(std::span<const ScoredRow> rows, std::size_t labels) {
  HeldOutScores scores(labels);
  for (const ScoredRow& row : rows) add_row(row, scores);
  return scores.thresholds();
}

std::vector<std::vector<int>> cross_validated_labels(std::span<const ScoredRow> rows, std::size_t labels) {
  constexpr std::size_t kFolds = 5;
  std::vector<std::vector<int>> given(rows.size());
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    HeldOutScores others(labels);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i % kFolds != fold) add_row(rows[i], others);
    }
    const std::vector<double> least = others.thresholds();
    for (std::size_t i = fold; i < rows.size(); i += kFolds) {
      for (int id = 0; id < std::ssize(least); ++id) {
        if (rows[i].scores[id] >= least[id]) given[i].push_back(id);
      }
    }
  }
  return given;
}

}  // namespace levin::tasks
