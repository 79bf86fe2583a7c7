#include "tasks/classification/report_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tasks/driver/report_parts.hpp"
#include "tasks/driver/report_pictures.hpp"

namespace levin::tasks {
namespace {

ConfusionCounts confusions_of(const TaskData& data, std::span<const Outcome> outcomes) {
  ConfusionCounts confusions(data.head.labels);
  for (std::size_t i = 0; i < outcomes.size(); ++i)
    confusions.add(static_cast<int>(data.validation[i].target), static_cast<int>(outcomes[i].prediction));
  return confusions;
}

// The matrix of two classes has said it all.
ReportSection confused_pairs(const TaskData& data, const ConfusionCounts& confusions) {
  constexpr std::size_t kShown = 15;
  if (data.outputs() == 2) return {};
  std::vector pairs = confusions.pairs();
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

// The answers that have at least some score.
struct Kept {
  double threshold = 0;
  int rows = 0;
  int mistakes = 0;

  double accuracy() const { return 1 - mistakes / static_cast<double>(rows); }
};

// The first has all answers.
std::vector<Kept> kept_by_threshold(const TaskData& data, std::span<const Outcome> outcomes) {
  std::vector<Kept> all;
  for (const double threshold : {0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}) {
    Kept kept{threshold};
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].score < threshold) continue;
      ++kept.rows;
      kept.mistakes += outcomes[i].prediction == data.validation[i].target ? 0 : 1;
    }
    if (kept.rows > 0 && (all.empty() || kept.rows < all.back().rows)) all.push_back(kept);
  }
  return all;
}

ReportSection thresholds(const TaskData& data, std::span<const Outcome> outcomes) {
  ReportSection section{
      .title = "Thresholds",
      .text = "What is left if answers with a lower score are set aside, as for a person to check.",
      .header = {"least score", "rows kept", "share kept", "accuracy"}};
  for (const Kept& kept : kept_by_threshold(data, outcomes)) {
    section.rows.push_back({fmt::format("{:.2f}", kept.threshold), std::to_string(kept.rows),
                            percent(kept.rows / static_cast<double>(outcomes.size())),
                            percent(kept.accuracy())});
  }
  return section;
}

ReportSection calibration(const TaskData& data, std::span<const Outcome> outcomes, bool is_calibrated) {
  ScoreBins bins;
  for (std::size_t i = 0; i < outcomes.size(); ++i)
    bins.add(outcomes[i].score, outcomes[i].prediction == data.validation[i].target);
  ReportSection section = bins.section("answer", "answers");
  if (is_calibrated)
    section.text += " The scores were scaled to fit these same rows, so new rows may fit less well.";
  return section;
}

ReportSection labels_by_prediction(const TaskData& data, std::span<const Outcome> outcomes) {
  constexpr std::size_t kMostPoints = 500;
  ReportSection section{
      .title = "Predictions and labels",
      .text = "Each point is a validation row. Those of a perfect model would lie on the dashed line.",
      .plot = {.x_title = "prediction", .y_title = "label"}};
  const std::size_t stride = outcomes.size() / (kMostPoints + 1) + 1;
  if (stride > 1) section.text += fmt::format(" One row in {} is shown.", stride);
  for (std::size_t i = 0; i < outcomes.size(); i += stride) {
    const LabelledText& row = data.validation[i];
    section.plot.points.push_back(
        {outcomes[i].prediction, {.value = row.target, .text = fmt::format("line {}", row.line)}});
  }
  return section;
}

}  // namespace

Purpose purpose_of(const TaskData& data) {
  const models::HeadInfo& head = data.head;
  std::string input = text_in(head.text_columns);
  if (data.has_pairs()) input = "a pair of texts, in the columns " + named(head.text_columns);
  if (!data.is_regression())
    return {"Classifier", fmt::format("This model reads {}, and gives one of {}.", input,
                                      some_named(head.labels, "class", "classes"))};
  const auto [least, most] = std::ranges::minmax(data.train, {}, &LabelledText::target);
  return {
      "Regression model",
      fmt::format(
          R"(This model reads {}, and predicts the number "{}". In its training rows, that goes from {:g} to {:g}.)",
          input, head.label_column, least.target, most.target)};
}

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
                                           std::span<const Outcome> outcomes, bool is_calibrated) {
  if (data.is_regression()) return {labels_by_prediction(data, outcomes), worst_mistakes(data, outcomes)};
  const ConfusionCounts confusions = confusions_of(data, outcomes);
  return {confusions.section("The numbers are rows."),
          calibration(data, outcomes, is_calibrated),
          confused_pairs(data, confusions),
          worst_mistakes(data, outcomes),
          thresholds(data, outcomes),
          figures_by_class("Classes", {"class", "training rows", "validation rows"}, validation.classes,
                           data.class_sizes())};
}

std::vector<std::string> advice_on(const TaskData& data, std::span<const Outcome> outcomes) {
  constexpr int kEnoughMistakes = 5;
  constexpr int kEnoughForAPair = 3;
  if (data.is_regression()) return {};
  const std::vector<Kept> by_threshold = kept_by_threshold(data, outcomes);
  if (by_threshold.empty() || by_threshold.front().mistakes < kEnoughMistakes) return {};
  const Kept& all = by_threshold.front();

  std::vector<std::string> advice;
  const auto [first, second, forth, back] = confusions_of(data, outcomes).pairs().front();
  if (data.outputs() > 2 && forth + back >= kEnoughForAPair) {
    advice.push_back(fmt::format(
        "Give {} clearer rows, or merge them. Taking one for the other makes {} of the {} mistakes.",
        named(std::vector{data.head.labels[first], data.head.labels[second]}), forth + back, all.mistakes));
  }
  // A threshold is worth its work if it halves the rate of mistakes, and leaves the model a third of the
  // rows.
  const auto kept = std::ranges::find_if(by_threshold, [&](const Kept& each) {
    return 1 - each.accuracy() <= (1 - all.accuracy()) / 2 && 3 * each.rows >= all.rows;
  });
  if (kept != by_threshold.end()) {
    advice.push_back(fmt::format(
        "If mistakes are costly, have a person check the answers that score under {:.2f}. Here that is {} of "
        "them, and {} of the others are right.",
        kept->threshold, percent(1 - kept->rows / static_cast<double>(all.rows)), percent(kept->accuracy())));
  }
  return advice;
}

}  // namespace levin::tasks
