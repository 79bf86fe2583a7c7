#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/backend.hpp"
#include "nn/trace.hpp"

namespace levin::train {

/// Finds the labels and ids of a batch that a model would silently skip or clamp. It is a program of its own
/// for the host, so that a device never has to be waited for.
struct RangeChecks {
  /// What is said before and after a wrong value.
  struct Complaint {
    std::string before;
    std::string after;
  };

  RangeChecks() = default;

  /// `totals` are the scalars of the model's loss and logs. A label that counts in none of them may be
  /// anything.
  RangeChecks(const graph::TraceNotes& notes, const nn::BatchInputs& batch, std::span<const Tensor> totals);

  /// From a batch to an output for each complaint, which has the wrong values among zeros.
  graph::Program program;
  std::vector<Complaint> complaints;
};

/// Throws `InputError` if `executable`, which is of such a program, finds a wrong value in a batch.
void expect_in_range(graph::Backend& host, const graph::Executable& executable,
                     std::span<const RangeChecks::Complaint> complaints, std::span<const Array> batch);

}  // namespace levin::train
