#include "tasks/heads/label_counts.hpp"

#include <fmt/core.h>

#include "tasks/tables/labels.hpp"

namespace levin::tasks {

void Hits::add(bool is_due, bool is_predicted) {
  *this += {is_due ? 1.0 : 0.0, is_predicted ? 1.0 : 0.0, is_due && is_predicted ? 1.0 : 0.0};
}

ClassFigures Hits::figures(std::string name) const {
  return {std::move(name), static_cast<std::int64_t>(truths), precision(), recall(), f1()};
}

Hits& Hits::operator+=(const Hits& other) {
  truths += other.truths;
  predictions += other.predictions;
  hits += other.hits;
  return *this;
}

std::vector<std::string> warn_of_unpredicted(const std::vector<ClassFigures>& labels) {
  constexpr std::int64_t kEnoughToTell = 5;
  std::vector<std::string> names;
  for (const ClassFigures& label : labels) {
    if (label.examples >= kEnoughToTell && label.recall == 0) names.push_back(label.name);
  }
  if (names.empty()) return {};
  return {
      fmt::format("on the validation rows, the model never finds {}. Add rows for {}, or merge {} into a "
                  "similar label",
                  quoted_list(names), names.size() == 1 ? "it" : "them", names.size() == 1 ? "it" : "each")};
}

}  // namespace levin::tasks
