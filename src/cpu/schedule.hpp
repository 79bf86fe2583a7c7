#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/node.hpp"

namespace levin::cpu {

/// The tensor whose memory holds `x`: a reshape moves nothing.
Tensor stored_value(Tensor x);

/// How an elementwise operation reads an operand: element `i` is `source[i / repeat % period]`. This
/// covers scalars, rows and columns, so such broadcasts are never stored.
struct OperandView {
  Tensor source;
  std::int64_t repeat = 1;
  std::int64_t period = 1;
  bool is_broadcast = false;
};

OperandView view_of(const Tensor& operand);

/// The work of one kernel: an operation, a loop of elementwise operations over equally many elements, or a
/// product and then such a loop.
struct Stage {
  graph::NodePtr operation;
  std::vector<graph::NodePtr> loop;
  /// The values of the loop that are needed after it.
  std::vector<Tensor> loop_results;
};

/// Orders and fuses the operations behind `roots`, which have been simplified.
std::vector<Stage> schedule(std::span<const Tensor> roots);

}  // namespace levin::cpu
