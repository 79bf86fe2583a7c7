#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "core/fail.hpp"
#include "levin/callback.hpp"

namespace levin::train {

/// Throws `InputError`, with the names that there are, if the metric is not among them.
inline double monitored_value(const Monitor& monitor, const MetricValues& metrics) {
  if (const auto found = metrics.find(monitor.metric); found != metrics.end()) return found->second;
  std::string names;
  for (const auto& [name, value] : metrics) names += (names.empty() ? "" : ", ") + name;
  refuse("there is no metric \"{}\" to monitor; validation gives {}", monitor.metric, names);
}

/// Whether `value` beats `best` by more than `margin`. One that is not finite never does.
inline bool improves(const Monitor& monitor, double value, std::optional<double> best, double margin = 0) {
  if (!std::isfinite(value)) return false;
  return !best || (monitor.goal == Goal::minimize ? *best - value : value - *best) > margin;
}

}  // namespace levin::train
