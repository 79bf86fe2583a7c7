#include "tasks/heads/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <compare>
#include <functional>
#include <numeric>
#include <vector>

#include "core/random.hpp"
#include "tasks/heads/metrics.hpp"

namespace levin::tasks {
namespace {

constexpr double kDeviations = 1.959964;  // 95% of a normal distribution lies within so many.
constexpr double kSquaredDeviations = kDeviations * kDeviations;

/// The places of some rows. A row may come several times.
using Sample = std::span<const std::size_t>;

// The percentile bootstrap of a metric that runs from `worst` to 1.
Estimate bootstrap(std::string metric, std::size_t rows, double worst,
                   const std::function<double(Sample)>& metric_of) {
  constexpr std::size_t kSamples = 1000;
  constexpr std::size_t kTail = kSamples / 40;
  constexpr std::size_t kMostRows = 1000;
  if (rows == 0) return {std::move(metric), 0, worst, 1};
  std::vector<std::size_t> sample(rows);
  std::iota(sample.begin(), sample.end(), 0);
  const double value = metric_of(sample);

  sample.resize(std::min(rows, kMostRows));
  std::vector<double> values;
  values.reserve(kSamples);
  for (std::uint64_t draws = 0; values.size() < kSamples;) {
    for (std::size_t& row : sample) row = random::draw64(0, draws++) % rows;
    values.push_back(metric_of(sample));
  }
  std::ranges::sort(values, [](double a, double b) { return std::weak_order(a, b) < 0; });

  // Samples smaller than the table bound the work. They vary more, by the square root of the sizes' ratio.
  const double scale = std::sqrt(static_cast<double>(sample.size()) / static_cast<double>(rows));
  const double below = scale * (value - values[kTail]);
  const double above = scale * (values[kSamples - 1 - kTail] - value);

  // No sample holds a mistake if the rows hold none. By Wilson's interval, this share of new rows may still
  // be unlike all of them.
  const double unlike = kSquaredDeviations / (static_cast<double>(rows) + kSquaredDeviations);
  return {std::move(metric), value, value - std::max(below, unlike * (value - worst)),
          value + std::max({above, unlike * (1 - value), 0.0})};
}

double spearman_of(Sample sample, std::span<const float> truths, std::span<const float> predictions) {
  Correlation correlation;
  for (const std::size_t row : sample) correlation.add(truths[row], predictions[row]);
  return correlation.compute().at("spearman");
}

Hits sum_of(std::span<const Hits> rows) {
  Hits sum;
  for (const Hits& row : rows) sum += row;
  return sum;
}

// How far a row moves the F1 of `all` rows, to the first order.
double influence(const Hits& row, const Hits& all) {
  const double total = all.truths + all.predictions;
  return total > 0 ? (2 * row.hits - all.f1() * (row.truths + row.predictions)) / total : 0;
}

}  // namespace

Estimate accuracy_estimate(double share, std::int64_t rows) {
  const auto count = static_cast<double>(rows);
  const double centre = count * share + kSquaredDeviations / 2;
  const double reach = kDeviations * std::sqrt(count * share * (1 - share) + kSquaredDeviations / 4);
  const double total = count + kSquaredDeviations;
  return {"accuracy", share, std::clamp((centre - reach) / total, 0.0, share),
          std::clamp((centre + reach) / total, share, 1.0)};
}

Estimate mean_estimate(std::string metric, std::span<const double> scores) {
  return bootstrap(std::move(metric), scores.size(), 0, [&](Sample sample) {
    double sum = 0;
    for (const std::size_t row : sample) sum += scores[row];
    return sum / static_cast<double>(sample.size());
  });
}

Estimate f1_estimate(std::string metric, std::span<const Hits> rows) {
  // A row in which nothing is due or predicted tells nothing of the F1.
  std::vector<Hits> telling;
  std::ranges::copy_if(rows, std::back_inserter(telling),
                       [](const Hits& row) { return row.truths + row.predictions > 0; });
  return bootstrap(std::move(metric), telling.size(), 0, [&](Sample sample) {
    Hits sum;
    for (const std::size_t row : sample) sum += telling[row];
    return sum.f1();
  });
}

Estimate spearman_estimate(std::span<const float> truths, std::span<const float> predictions) {
  return bootstrap("spearman", truths.size(), -1,
                   [&](Sample sample) { return spearman_of(sample, truths, predictions); });
}

// The normal interval of the rows' mean difference, with one more row that each model alone gets right. Those
// two keep a few lucky rows from passing for proof. For accuracies it is Bonett and Price's interval.
Estimate f1_difference(std::string metric, std::span<const Hits> first, std::span<const Hits> second) {
  const Hits all_first = sum_of(first);
  const Hits all_second = sum_of(second);
  const double value = all_first.f1() - all_second.f1();
  std::vector<std::size_t> telling;
  for (std::size_t row = 0; row < first.size(); ++row) {
    if (first[row].truths + first[row].predictions + second[row].predictions > 0) telling.push_back(row);
  }
  const auto rows = static_cast<double>(telling.size());
  double squares = 2;
  for (const std::size_t row : telling)
    squares +=
        std::pow(value + rows * (influence(first[row], all_first) - influence(second[row], all_second)), 2);
  const double centre = value * rows / (rows + 2);
  const double reach = kDeviations * std::sqrt((squares / (rows + 2) - centre * centre) / (rows + 2));
  return {std::move(metric), value, std::clamp(centre - reach, -1.0, value),
          std::clamp(centre + reach, value, 1.0)};
}

Estimate spearman_difference(std::span<const float> truths, std::span<const float> first,
                             std::span<const float> second) {
  return bootstrap("spearman", truths.size(), -1, [&](Sample sample) {
    return spearman_of(sample, truths, first) - spearman_of(sample, truths, second);
  });
}

}  // namespace levin::tasks
