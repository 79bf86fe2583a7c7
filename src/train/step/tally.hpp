#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "levin/model.hpp"

namespace levin::train {

/// For each term that a program reports, the name of the mean that it is part of.
using MeanNames = std::vector<std::string>;

/// What an evaluation has seen so far. Its size does not grow with the data, unless a `Metric`'s does.
class Tally {
 public:
  /// `totals` holds a sum and a weight for each of `names`.
  void add(const MeanNames& names, std::span<const float> totals);

  /// The metric of this name, which `make` makes if it is new.
  Metric& metric(const std::string& name, const std::function<std::unique_ptr<Metric>()>& make);

  /// "loss", the logged means, and what the metrics compute.
  MetricValues compute() const;

  /// By the names that the model tracked them under.
  const std::map<std::string, std::shared_ptr<Metric>>& metrics() const { return metrics_; }

 private:
  MeanNames names_;
  std::vector<double> totals_;
  std::map<std::string, std::shared_ptr<Metric>> metrics_;
};

}  // namespace levin::train
