#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "graph/node.hpp"

/// A sharded tensor is flattened, filled up with zeros, and cut into rows: a part [1, n] for each replica.
namespace levin::train {

std::int64_t part_length(const Shape& whole, int replicas);

/// `u32`: where in the whole the part of `replica`, which is `i32` [1], starts.
Tensor part_start(const Tensor& replica, std::int64_t length);

/// To and from [replicas, n].
Tensor to_parts(const Tensor& whole, int replicas);
Tensor from_parts(const Tensor& parts, const Shape& whole);

/// Turns what an optimizer computes on whole tensors into work on one replica's parts. So every optimizer can
/// be sharded as it is written: elementwise operations and `sum_of_squares` need only the parts, and for
/// anything else the operands are gathered.
class Sharder {
 public:
  /// `replica` is `i32` [1]. Nodes with a serial up to `last_earlier_node` are taken as they are.
  Sharder(int replicas, Tensor replica, std::uint64_t last_earlier_node);

  /// Says what stands for `x`. One that has only a part is gathered where its whole is needed.
  void set_part(const Tensor& x, const Tensor& part);
  void set_whole(const Tensor& x, const Tensor& whole);

  /// This replica's part of `x`. What lies beyond the whole's end is not defined.
  Tensor part(const Tensor& x);
  Tensor whole(const Tensor& x);

 private:
  bool works_by_element(const Tensor& x) const;
  bool comes_from_parts(const Tensor& x);
  Tensor make_part(const Tensor& x);
  Tensor make_whole(const Tensor& x);

  int replicas_;
  Tensor replica_;
  std::uint64_t last_earlier_node_;
  std::set<graph::ValueId> given_parts_;
  std::map<graph::ValueId, bool> from_parts_;
  std::map<graph::ValueId, Tensor> parts_;
  std::map<graph::ValueId, Tensor> wholes_;
};

}  // namespace levin::train
