#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "levin/model.hpp"
#include "nn/packing.hpp"

/// What stands behind the `Batch` and the `Step` that a model is traced with.
namespace levin::nn {

struct BatchInputs {
  explicit BatchInputs(BatchLayout batch_layout);

  const Tensor& extra(Extra which) const;

  /// `x`, whose leading axes have a row for each example, token or target, with the keys of those.
  Tensor keyed(const Tensor& x, Per per) const;

  BatchLayout layout;
  /// One for each of `all_fields(layout)`.
  std::vector<Tensor> inputs;
  /// Made by `Batch::split`, so that its examples are not those of the data.
  bool is_split = false;
};

struct TrackedMetric {
  std::string name;
  std::function<std::unique_ptr<Metric>()> make;
  std::vector<Tensor> tensors;
};

struct StepRecord {
  bool training = false;
  /// A `u32` scalar: the hash of the run's seed and the step's number.
  Tensor seed;

  /// For `Step::gather`: sums a tensor over the parts and replicas. A prediction has none.
  std::function<Tensor(const Tensor&)> sum_over_batch;

  std::map<std::string, std::uint32_t> site_uses;
  std::map<std::string, Loss> logs;
  std::vector<TrackedMetric> metrics;
};

}  // namespace levin::nn
