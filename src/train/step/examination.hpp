#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "levin/inspect.hpp"
#include "train/step/host_run.hpp"

namespace levin::train {

/// A model's loss on one batch, or its results if it has none, traced so that each value can be read.
class Examination {
 public:
  /// Of `record`, whether it trains, its seed and what is frozen count. `weights` and `products` are as
  /// `HostBatch` takes them.
  Examination(const Model& model, HostBatch batch, nn::StepRecord record,
              HostBatch::WeightSource weights = {}, DType products = DType::f32);

  const std::vector<graph::TraceNotes::Watched>& watched() const { return watched_; }
  const std::vector<Tensor>& parameters() const { return parameters_; }

  /// As `Inspection` has them.
  std::string first_non_finite(graph::Backend& backend) const;
  void read_values(graph::Backend& backend, Inspection& inspection) const;

 private:
  HostBatch batch_;
  HostBatch::WeightSource weights_;
  DType products_;
  bool has_loss_;
  std::vector<Tensor> results_;  // The loss alone, if there is one.
  std::vector<graph::TraceNotes::Watched> watched_;
  std::vector<Tensor> parameters_;
  std::vector<Tensor> trained_;
};

}  // namespace levin::train
