#pragma once

#include <vector>

#include "graph/node.hpp"

namespace levin::graph {

/// A loop along the positions of some sequences, which a back end may unroll or keep as a loop.
struct Recurrence {
  /// Takes each sequence at one position, as [rows, width], and replaces `carried`. Gives each result there.
  using Body = std::vector<Tensor> (*)(const std::vector<Tensor>& inputs, const Tensor& weight,
                                       std::vector<Tensor>& carried);

  std::vector<Tensor> sequences;  ///< [rows, length, width]
  Tensor weight;
  std::vector<Tensor> carried;  ///< Before the first position.
  bool reversed = false;
  Body body = nullptr;
};

/// Of `lstm` or `lstm_gradient`.
Recurrence recurrence_of(Op op, const std::vector<Tensor>& operands, const Attributes& attributes);

}  // namespace levin::graph
