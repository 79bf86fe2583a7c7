#include "tasks/heads/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <compare>
#include <numeric>

namespace levin::tasks {
namespace {

double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

double pearson(const std::vector<float>& xs, const std::vector<float>& ys) {
  const auto mean_of = [](const std::vector<float>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  };
  const double x_mean = mean_of(xs);
  const double y_mean = mean_of(ys);
  double xy = 0;
  double xx = 0;
  double yy = 0;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const double x = xs[i] - x_mean;
    const double y = ys[i] - y_mean;
    xy += x * y;
    xx += x * x;
    yy += y * y;
  }
  return ratio(xy, std::sqrt(xx * yy));
}

}  // namespace

std::vector<float> ranks_of(const std::vector<float>& values) {
  const auto less = [](float a, float b) { return std::weak_order(a, b) < 0; };  // Also orders NaN.
  std::vector<float> sorted = values;
  std::ranges::sort(sorted, less);
  std::vector<float> ranks;
  ranks.reserve(values.size());
  for (const float value : values) {
    const auto [first, last] = std::ranges::equal_range(sorted, value, less);
    ranks.push_back(static_cast<float>((first - sorted.begin()) + (last - sorted.begin())) / 2);
  }
  return ranks;
}

void Confusion::update(std::span<const Array> truths_and_predictions) {
  const std::span truths = truths_and_predictions[0].values<std::int32_t>();
  const std::span predictions = truths_and_predictions[1].values<std::int32_t>();
  for (std::size_t i = 0; i < truths.size(); ++i) add(truths[i], predictions[i]);
}

void Confusion::merge(const Metric& other) {
  for (const auto& [cell, count] : dynamic_cast<const Confusion&>(other).counts_) counts_[cell] += count;
}

std::vector<Hits> Confusion::totals() const {
  std::vector<Hits> totals(classes_);
  for (const auto& [cell, count] : counts_) {
    const auto [truth, prediction] = cell;
    totals.at(truth).truths += count;
    totals.at(prediction).predictions += count;
    if (truth == prediction) totals[truth].hits += count;
  }
  return totals;
}

MetricValues Confusion::compute() const {
  const std::vector<Hits> classes = totals();
  const auto sum = [&](const auto& term) {
    return std::transform_reduce(classes.begin(), classes.end(), 0.0, std::plus(), term);
  };
  const double all = sum([](const Hits& c) { return c.truths; });
  const double hits = sum([](const Hits& c) { return c.hits; });
  const double occurring = sum([](const Hits& c) { return c.truths + c.predictions > 0 ? 1.0 : 0.0; });

  // Gorodkin's form of Matthews' coefficient, which serves any number of classes.
  const double covariance = all * hits - sum([](const Hits& c) { return c.truths * c.predictions; });
  const double truth_spread = all * all - sum([](const Hits& c) { return c.truths * c.truths; });
  const double prediction_spread =
      all * all - sum([](const Hits& c) { return c.predictions * c.predictions; });

  MetricValues values{{"accuracy", ratio(hits, all)},
                      {"macro_f1", ratio(sum([](const Hits& c) { return c.f1(); }), occurring)},
                      {"mcc", ratio(covariance, std::sqrt(truth_spread * prediction_spread))}};
  if (classes_ == 2) values["f1"] = classes[1].f1();
  return values;
}

std::vector<ClassFigures> Confusion::figures() const {
  std::vector<ClassFigures> figures;
  for (const Hits& c : totals()) figures.push_back(c.figures(""));
  return figures;
}

std::vector<std::vector<std::int64_t>> Confusion::matrix() const {
  std::vector rows(classes_, std::vector<std::int64_t>(classes_));
  for (const auto& [cell, count] : counts_) rows.at(cell.first).at(cell.second) = count;
  return rows;
}

void Correlation::add(float truth, float prediction) {
  truths_.push_back(truth);
  predictions_.push_back(prediction);
}

void Correlation::update(std::span<const Array> truths_and_predictions) {
  const std::span truths = truths_and_predictions[0].values<float>();
  const std::span predictions = truths_and_predictions[1].values<float>();
  for (std::size_t i = 0; i < truths.size(); ++i) add(truths[i], predictions[i]);
}

void Correlation::merge(const Metric& other) {
  const auto& seen = dynamic_cast<const Correlation&>(other);
  for (std::size_t i = 0; i < seen.truths_.size(); ++i) add(seen.truths_[i], seen.predictions_[i]);
}

MetricValues Correlation::compute() const {
  return {{"pearson", pearson(truths_, predictions_)},
          {"spearman", pearson(ranks_of(truths_), ranks_of(predictions_))}};
}

}  // namespace levin::tasks
