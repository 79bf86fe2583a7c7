#pragma once

#include <cstdint>
#include <vector>

#include "graph/node.hpp"

namespace levin::graph {

/// Between [blocks, length, heads, width] and [blocks, heads, length, width].
Tensor swap_heads(const Tensor& x);

/// What both forms of `attention` do around their products: the heads, the rotation, the mask and the blocks.
///
/// With a window, a long row is cut into blocks that are at least as long, and these become rows of their
/// own. A block's queries meet the keys of three blocks.
class AttentionBlocks {
 public:
  /// Takes the operands of the operation. The length of a block is a multiple of `step`.
  AttentionBlocks(const std::vector<Tensor>& operands, const Attributes& attributes, std::int64_t step);

  /// [blocks, queries or keys, heads, head width], in the operands' type.
  Tensor query() const;
  Tensor key() const;
  Tensor value() const;
  Tensor cotangent(const Tensor& of_output) const;

  /// The operation's results, from values of that shape.
  Tensor output(const Tensor& mixed) const;
  std::vector<Tensor> gradients(const Tensor& dquery, const Tensor& dkey, const Tensor& dvalue) const;

  /// [blocks, 1, queries, keys]. Each query sees itself at least.
  Tensor visible() const;

  /// [queries, keys]: how far the key is after the query.
  Tensor distances() const;

  /// [rows, length], shaped to broadcast to the scores, [blocks, heads, queries, keys].
  Tensor by_query(const Tensor& x) const;
  Tensor by_key(const Tensor& x) const;

 private:
  // Between [rows, length, ...] and [blocks, queries or keys, ...].
  Tensor of_queries(const Tensor& x) const;
  Tensor of_keys(const Tensor& x) const;
  Tensor from_queries(const Tensor& x) const;
  Tensor from_keys(const Tensor& x) const;

  Tensor with_head_axis(const Tensor& x) const;
  Tensor rotated(const Tensor& x, double direction) const;
  Tensor without_padding(const Tensor& x) const;

  std::vector<Tensor> operands_;
  Attributes attributes_;
  std::int64_t rows_, length_;
  std::int64_t size_;  // 0 if the rows stay whole.
  std::int64_t count_;
};

}  // namespace levin::graph
