#include "tasks/driver/report_parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/number_text.hpp"
#include "formats/utf8.hpp"

namespace levin::tasks {

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }
std::string figure(double value) { return fmt::format("{:.3f}", value); }

std::string estimate_summary(std::string_view metric, const Evaluation& validation,
                             std::string (*shown)(double), std::string_view kind_of_row) {
  const Estimate& estimate = validation.estimate.value();
  return fmt::format("{} on {} {} row{}: {} (95% interval: {} to {}).", metric, validation.examples,
                     kind_of_row, validation.examples == 1 ? "" : "s", shown(estimate.value),
                     shown(estimate.low), shown(estimate.high));
}

std::string shortened(std::string_view text) {
  constexpr int kMostCharacters = 300;
  std::string_view rest = text;
  for (int i = 0; i < kMostCharacters && !rest.empty(); ++i) formats::take_character(rest);
  return std::string(text.substr(0, text.size() - rest.size())) + (rest.empty() ? "" : "…");
}

std::string shortened(const Text& text) {
  return shortened(text.first) + (text.second ? '\n' + shortened(*text.second) : "");
}

std::string named(std::span<const std::string> names) {
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 < names.size() ? ", " : " and ";
    text += '"' + shortened(names[i]) + '"';
  }
  return text;
}

std::string some_named(std::span<const std::string> names, std::string_view one, std::string_view several) {
  constexpr std::size_t kMostNames = 10;
  const bool has_many = names.size() > kMostNames;
  return fmt::format("{} {}{} {}", format_count(std::ssize(names)), names.size() == 1 ? one : several,
                     has_many ? ", such as" : ":", named(has_many ? names.first(3) : names));
}

std::string text_in(const std::vector<std::string>& columns) {
  if (columns.empty()) return "a text";
  return fmt::format("the text in the column{} {}", columns.size() == 1 ? "" : "s", named(columns));
}

ReportSection figures_by_class(std::string title, std::vector<std::string> header,
                               std::span<const ClassFigures> classes,
                               std::span<const std::int64_t> training_counts) {
  std::multimap<double, std::vector<std::string>> by_f1;
  for (std::size_t id = 0; id < classes.size(); ++id) {
    const auto& [name, examples, precision, recall, f1] = classes[id];
    std::vector<std::string> cells{name, std::to_string(training_counts[id]), std::to_string(examples)};
    for (const double value : {precision, recall, f1}) cells.push_back(examples > 0 ? figure(value) : "");
    by_f1.emplace(examples > 0 ? f1 : 2, std::move(cells));
  }
  header.insert(header.end(), {"precision", "recall", "F1"});
  ReportSection section{
      .title = std::move(title), .text = "The weakest come first.", .header = std::move(header)};
  for (auto& [f1, cells] : by_f1) section.rows.push_back(std::move(cells));
  return section;
}

void GravestRows::add(double gravity, std::vector<std::string> cells) {
  const auto place = std::ranges::upper_bound(gravities_, gravity, std::greater());
  section_.rows.insert(section_.rows.begin() + (place - gravities_.begin()), std::move(cells));
  gravities_.insert(place, gravity);
  if (gravities_.size() <= kMistakesShown) return;
  gravities_.pop_back();
  section_.rows.pop_back();
}

}  // namespace levin::tasks
