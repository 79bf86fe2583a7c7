#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "levin/report.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

/// What the reports of several tasks share.
namespace levin::tasks {

inline constexpr std::size_t kMistakesShown = 30;

std::string percent(double share);
std::string figure(double value);

/// Such as "Micro F1 on 200 validation rows: 0.524 (95% interval: 0.471 to 0.577)." `shown` writes a score.
std::string estimate_summary(std::string_view metric, const Evaluation& validation,
                             std::string (*shown)(double) = figure,
                             std::string_view kind_of_row = "validation");

/// A user's text, cut to fit a cell.
std::string shortened(std::string_view text);
std::string shortened(const Text& text);

/// Such as `"a", "b" and "c"`.
std::string named(std::span<const std::string> names);

/// Such as `2 classes: "no" and "yes"`, or `77 classes, such as "a", "b" and "c"`.
std::string some_named(std::span<const std::string> names, std::string_view one, std::string_view several);

/// Such as `the text in "title" and "body"`.
std::string text_in(const std::vector<std::string>& columns);

/// A row for each of `classes`, the weakest first. `training_counts` are in their order.
ReportSection figures_by_class(std::string title, std::vector<std::string> header,
                               std::span<const ClassFigures> classes,
                               std::span<const std::int64_t> training_counts);

/// Collects a table's rows, of which the gravest `kMistakesShown` stay.
class GravestRows {
 public:
  explicit GravestRows(ReportSection section) : section_(std::move(section)) {}

  void add(double gravity, std::vector<std::string> cells);
  const ReportSection& section() const { return section_; }

 private:
  ReportSection section_;
  std::vector<double> gravities_;
};

}  // namespace levin::tasks
