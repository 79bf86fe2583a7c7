#include "tasks/classification/report_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "tasks/driver/report_parts.hpp"

namespace levin::tasks {
namespace {

ReportSection confused_pairs(const TaskData& data, std::span<const Outcome> outcomes) {
  constexpr std::size_t kShown = 15;
  struct Pair {
    int first = 0, second = 0;
    int forth = 0, back = 0;
  };
  std::map<std::pair<int, int>, Pair> by_classes;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const auto truth = static_cast<int>(data.validation[i].target);
    const auto given = static_cast<int>(outcomes[i].prediction);
    if (truth == given) continue;
    Pair& pair = by_classes.try_emplace(std::minmax(truth, given), Pair{truth, given}).first->second;
    ++(pair.first == truth ? pair.forth : pair.back);
  }
  std::vector<Pair> pairs;
  pairs.reserve(by_classes.size());
  for (const auto& [classes, pair] : by_classes)
    pairs.push_back(pair.forth >= pair.back ? pair : Pair{pair.second, pair.first, pair.back, pair.forth});
  std::ranges::stable_sort(pairs, std::greater(), [](const Pair& pair) { return pair.forth + pair.back; });
  pairs.resize(std::min(pairs.size(), kShown));

  ReportSection section{.title = "Most confused classes",
                        .text = "Two classes that are often confused need clearer rows, or are really one.",
                        .header = {"class", "taken for", "rows", "the other way"}};
  for (const auto& [first, second, forth, back] : pairs) {
    section.rows.push_back(
        {data.head.labels[first], data.head.labels[second], std::to_string(forth), std::to_string(back)});
  }
  return section;
}

ReportSection worst_mistakes(const TaskData& data, std::span<const Outcome> outcomes) {
  const bool regression = data.is_regression();
  GravestRows mistakes({.title = regression ? "Largest errors" : "Confident mistakes",
                        .text = "The label is often what is wrong here. A line is that of the row's file.",
                        .header = {"line", "text", "label", "prediction", regression ? "error" : "score"}});
  const auto shown = [&](double target) {
    return regression ? fmt::format("{:g}", target) : data.head.labels[static_cast<int>(target)];
  };
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const auto& [text, target, line] = data.validation[i];
    const double prediction = outcomes[i].prediction;
    if (prediction == target) continue;
    const double gravity = regression ? std::abs(prediction - target) : outcomes[i].score;
    mistakes.add(gravity,
                 {std::to_string(line), shortened(text), shown(target), shown(prediction), figure(gravity)});
  }
  return mistakes.section();
}

ReportSection thresholds(const TaskData& data, std::span<const Outcome> outcomes) {
  ReportSection section{
      .title = "Thresholds",
      .text = "What is left if answers with a lower score are set aside, as for a person to check.",
      .header = {"least score", "rows kept", "share kept", "accuracy"}};
  int kept_before = -1;
  for (const double threshold : {0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}) {
    int kept = 0;
    double right = 0;
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].score < threshold) continue;
      ++kept;
      right += outcomes[i].prediction == data.validation[i].target ? 1 : 0;
    }
    if (kept == 0 || kept == std::exchange(kept_before, kept)) continue;
    section.rows.push_back({fmt::format("{:.2f}", threshold), std::to_string(kept),
                            percent(kept / static_cast<double>(outcomes.size())), percent(right / kept)});
  }
  return section;
}

ReportSection confusion_matrix(const Evaluation& validation) {
  constexpr std::size_t kMostColumns = 20;
  ReportSection section{
      .title = "Confusion matrix",
      .text = "Validation examples, with a row for each true class and a column for each predicted one.",
      .header = {""},
      .shaded = true};
  if (validation.classes.size() > kMostColumns) return section;
  for (std::size_t id = 0; id < validation.classes.size(); ++id) {
    section.header.push_back(validation.classes[id].name);
    section.rows.push_back({validation.classes[id].name});
    for (const std::int64_t count : validation.confusion[id])
      section.rows.back().push_back(std::to_string(count));
  }
  return section;
}

}  // namespace

std::string summary_of(const Evaluation& validation, const Baseline& baseline, bool is_cross_validated) {
  if (validation.classes.empty()) {
    return fmt::format("{}\nThe mean squared error is {:.4g}. Always guessing the mean gives {:.4g}.",
                       estimate_summary("Spearman's correlation", validation), validation.metrics.at("loss"),
                       baseline.loss);
  }
  return fmt::format(
      "{}\nAlways guessing the commonest class gives {}, and a linear model on the words alone {}.",
      estimate_summary(is_cross_validated ? "Accuracy before tuning" : "Accuracy", validation, percent,
                       is_cross_validated ? "cross-validated" : "validation"),
      percent(baseline.accuracy), percent(baseline.word_accuracy.value()));
}

std::vector<ReportSection> report_sections(const Evaluation& validation, const TaskData& data,
                                           std::span<const Outcome> outcomes) {
  std::vector<ReportSection> sections{worst_mistakes(data, outcomes)};
  if (!data.is_regression()) {
    sections.insert(sections.begin(), confused_pairs(data, outcomes));
    sections.insert(sections.end(),
                    {thresholds(data, outcomes), confusion_matrix(validation),
                     figures_by_class("Classes", {"class", "training rows", "validation rows"},
                                      validation.classes, data.class_sizes())});
  }
  return sections;
}

}  // namespace levin::tasks
