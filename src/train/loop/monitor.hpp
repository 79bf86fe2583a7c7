#pragma once

#include <optional>

#include "levin/callback.hpp"

namespace levin::train {

/// `minimize` or `maximize`. Throws `InputError` if that is left to a name that does not tell.
Goal goal_of(const Monitor& monitor);

/// Throws `InputError`, with the names that there are, if the metric is not among them.
double monitored_value(const Monitor& monitor, const MetricValues& metrics);

/// Whether `value` beats `best` by more than `margin`. One that is not finite never does.
bool improves(const Monitor& monitor, double value, std::optional<double> best, double margin = 0);

}  // namespace levin::train
