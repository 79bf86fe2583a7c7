#include "tasks/multi_label/scoring.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tasks/driver/report_pictures.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/heads/label_counts.hpp"
#include "tasks/inference/answer_stream.hpp"

namespace levin::tasks {
namespace {

void add_mistakes(const MultiLabelRow& row, const LabelSet& answer, const std::vector<std::string>& labels,
                  GravestRows& mistakes) {
  std::vector<std::string> missed;
  std::vector<std::string> added;
  double gravity = 0;
  for (int id = 0; id < std::ssize(labels); ++id) {
    const bool is_due = std::ranges::binary_search(row.labels, id);
    if (is_due == (std::ranges::count(answer.labels, id) > 0)) continue;
    (is_due ? missed : added).push_back(fmt::format("{} ({:.2f})", labels[id], answer.scores[id]));
    gravity += is_due ? 1 - answer.scores[id] : answer.scores[id];
  }
  if (missed.empty() && added.empty()) return;
  const auto lines = [](const std::vector<std::string>& names) {
    return fmt::format("{}", fmt::join(names, "\n"));
  };
  mistakes.add(gravity, {std::to_string(row.line), shortened(row.text), lines(missed), lines(added)});
}

}  // namespace

Evaluation score_labels(std::span<const MultiLabelRow> rows, std::span<const std::vector<int>> given,
                        const std::vector<std::string>& labels) {
  std::vector<Hits> by_label(labels.size());
  std::vector<Hits> by_row(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto add = [&](int id, const Hits& hits) {
      by_label[id] += hits;
      by_row[i] += hits;
    };
    for (const int id : rows[i].labels) add(id, {.truths = 1});
    for (const int id : given[i]) add(id, {0, 1, std::ranges::binary_search(rows[i].labels, id) ? 1.0 : 0.0});
  }
  Evaluation evaluation{.examples = std::ssize(rows), .estimate = f1_estimate("micro_f1", by_row)};
  for (std::size_t id = 0; id < labels.size(); ++id) {
    evaluation.classes.push_back(by_label[id].figures(labels[id]));
    evaluation.metrics["macro_f1"] += by_label[id].f1() / static_cast<double>(labels.size());
  }
  evaluation.metrics["micro_f1"] = evaluation.estimate->value;
  return evaluation;
}

ReportSection label_confusions(std::span<const MultiLabelRow> rows, std::span<const std::vector<int>> given,
                               std::vector<std::string> labels) {
  const auto none = static_cast<int>(labels.size());
  labels.emplace_back("(none)");
  ConfusionCounts confusions(std::move(labels));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::vector<int> missed;
    std::vector<int> added = given[i];
    for (const int id : rows[i].labels) {
      if (std::erase(added, id) > 0) {
        confusions.add(id, id);
      } else {
        missed.push_back(id);
      }
    }
    for (std::size_t k = 0; k < std::max(missed.size(), added.size()); ++k)
      confusions.add(k < missed.size() ? missed[k] : none, k < added.size() ? added[k] : none);
  }
  return confusions.section(
      "A label that is missed is paired with one that is added to its row, or else with "
      "(none).");
}

LabelScores score_labels(const MultiLabelClassifier& classifier, std::span<const MultiLabelRow> rows) {
  const std::vector<std::string>& labels = classifier.head().labels;
  GravestRows mistakes(
      {.title = "Confident mistakes",
       .text = "A label that the model adds with a high score is often missing from the row.",
       .header = {"line", "text", "missed", "added"}});
  std::vector<std::vector<int>> given;
  std::int64_t truncated = 0;
  ScoreBins bins;
  const auto add = [&](const MultiLabelRow& row, const LabelSet& answer) {
    given.push_back(answer.labels);
    truncated += answer.truncated ? 1 : 0;
    add_mistakes(row, answer, labels, mistakes);
    for (int id = 0; id < std::ssize(labels); ++id)
      bins.add(answer.scores[id], std::ranges::binary_search(row.labels, id));
  };
  const auto warnings = answer_each(classifier, rows, std::mem_fn(&MultiLabelRow::text), add);
  Evaluation evaluation = score_labels(rows, given, labels);
  evaluation.truncated = truncated;
  evaluation.warnings = warnings;
  return {evaluation, mistakes.section(), bins.section("possible label", "possible labels")};
}

}  // namespace levin::tasks
