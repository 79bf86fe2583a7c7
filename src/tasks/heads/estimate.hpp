#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tasks/heads/label_counts.hpp"

/// A metric of some rows, with its 95% interval for all rows of their kind. The same rows always give the
/// same interval.
namespace levin::tasks {

/// With Wilson's interval. There is at least one row.
Estimate accuracy_estimate(double share, std::int64_t rows);

/// The mean of a score from 0 to 1 that each row has. This and the following resample the rows.
Estimate mean_estimate(std::string metric, std::span<const double> scores);

/// The F1 of the sum of each row's counts.
Estimate f1_estimate(std::string metric, std::span<const Hits> rows);

Estimate spearman_estimate(std::span<const float> truths, std::span<const float> predictions);

/// The first model's metric less the second's, on the same rows. The interval is paired: it depends only on
/// how the two differ in each row.
Estimate f1_difference(std::string metric, std::span<const Hits> first, std::span<const Hits> second);
Estimate spearman_difference(std::span<const float> truths, std::span<const float> first,
                             std::span<const float> second);

}  // namespace levin::tasks
