#include "train/step/tally.hpp"

#include "core/fail.hpp"

namespace levin::train {

void Tally::add(const MeanNames& names, std::span<const float> totals) {
  if (names_.empty()) {
    names_ = names;
    totals_.assign(2 * names.size(), 0);
  }
  if (names != names_) refuse("a model must have the same loss terms and logs for every batch");
  for (std::size_t i = 0; i < totals_.size(); ++i) totals_[i] += totals[i];
}

Metric& Tally::metric(const std::string& name, const std::function<std::unique_ptr<Metric>()>& make) {
  auto found = metrics_.find(name);
  if (found == metrics_.end()) found = metrics_.emplace(name, make()).first;
  return *found->second;
}

MetricValues Tally::compute() const {
  MetricValues values;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const double weight = totals_[2 * i + 1];
    values[names_[i]] += weight == 0 ? 0 : totals_[2 * i] / weight;
  }
  for (const auto& [tracked, metric] : metrics_) {
    for (const auto& [name, value] : metric->compute()) {
      if (!values.emplace(name, value).second) {
        refuse("the metric \"{}\" computes \"{}\", which the model reports already: rename one", tracked,
               name);
      }
    }
  }
  return values;
}

}  // namespace levin::train
