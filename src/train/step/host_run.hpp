#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "graph/backend.hpp"
#include "nn/trace.hpp"

/// Runs a trace once as it is, with no slots and no passes, to look at what a model does.
namespace levin::train {

std::vector<Array> run_once(graph::Backend& backend, const graph::Executable& executable,
                            std::span<const Array> inputs);

/// The examples [first, first + count) without any padding, and their tokens in one row.
nn::PartPlan exact_plan(const nn::BatchContents& contents, std::int64_t first, std::int64_t count);

/// The inputs of a trace for all of `examples` in that layout.
nn::BatchInputs exact_inputs(std::span<const Example> examples);

/// One replica's share of `examples`, which are a whole batch, as the inputs of a trace.
class HostBatch {
 public:
  using WeightSource = std::function<Array(nn::Parameter& parameter)>;

  HostBatch(std::span<const Example> examples, const nn::PartPlan& plan);

  const nn::BatchInputs& inputs() const { return inputs_; }

  /// Parameters have their own values unless there is a `source`. `products` is as in `TypePolicy`.
  std::vector<Array> compute(graph::Backend& backend, const std::vector<Tensor>& roots,
                             const WeightSource& source = {}, DType products = DType::f32) const;

 private:
  nn::BatchInputs inputs_;
  std::vector<Array> arrays_;
};

}  // namespace levin::train
