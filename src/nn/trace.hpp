#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/tracing.hpp"
#include "levin/model.hpp"
#include "nn/packing.hpp"
#include "nn/parameter.hpp"

/// What stands behind the `Batch` and the `Step` that a model is traced with.
namespace levin::nn {

struct BatchInputs {
  explicit BatchInputs(BatchLayout batch_layout);

  const Tensor& extra(Extra which) const;

  /// `x`, whose leading axes have a row for each example, token or target, with the keys of those.
  Tensor keyed(const Tensor& x, Per per) const;

  /// Tells the trace that is under way of the batch's rows.
  void announce() const;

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

  /// For `Step::gather` and batch norm: sums a tensor over the parts and replicas. `number` counts the sums
  /// of the trace. Without it, the trace has the whole batch.
  std::function<Tensor(const Tensor& own, std::size_t number)> sum_over_batch;

  /// Whether the batch is computed in several parts.
  bool is_in_parts = false;
  /// Whether the step leaves a parameter as it is.
  std::function<bool(const ParameterPtr&)> is_frozen = &Parameter::frozen;

  bool predicts = false;
  /// What `summed_over_batch` was given, and what it gave.
  std::vector<Tensor> own_sums;
  std::vector<Tensor> whole_sums;
  std::map<std::string, std::uint32_t> site_uses;
  std::map<std::string, Loss> logs;
  std::vector<TrackedMetric> metrics;
  /// What a training step leaves in running statistics, by their paths.
  std::map<std::string, Tensor> statistics;
  graph::TraceNotes notes;

  static StepRecord& of(const Step& step) { return *step.record_; }

  /// `loss`, or a log by its name. Throws `InputError` if there is none.
  Loss named_loss(const std::string& name, const Loss& loss) const;

  Tensor summed_over_batch(const Tensor& own);

  /// These call the model, and leave here what it recorded.
  Loss trace_loss(const Model& model, const BatchInputs& batch);
  std::vector<Tensor> trace_forward(const Model& model, const BatchInputs& batch);
};

}  // namespace levin::nn
