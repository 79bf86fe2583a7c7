#include "train/step/buckets.hpp"

#include <algorithm>
#include <numeric>

#include "graph/internal_ops.hpp"

namespace levin::train {
namespace {

using graph::Op;
using Bucket = std::vector<std::size_t>;

std::vector<Bucket> fill_buckets(const std::vector<Tensor>& tensors, std::int64_t bucket_bytes) {
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    // A gradient may have been reshaped and padded long after it was computed.
    const graph::Node* node = &graph::node_of(tensors[index]);
    while (node->op == Op::reshape || node->op == Op::concatenate) node = &graph::node_of(node->operands[0]);
    return node->serial;
  });

  std::vector<Bucket> buckets;
  Bucket open;
  std::int64_t open_bytes = 0;
  for (const std::size_t index : order) {
    // Joining costs two copies, so a tensor that is a fair part of a bucket goes alone.
    const std::int64_t bytes = graph::type_of(tensors[index]).byte_size();
    if (bytes >= bucket_bytes / 4) {
      buckets.push_back({index});
      continue;
    }
    open.push_back(index);
    open_bytes += bytes;
    if (open_bytes < bucket_bytes) continue;
    buckets.push_back(std::exchange(open, {}));
    open_bytes = 0;
  }
  if (!open.empty()) buckets.push_back(std::move(open));
  return buckets;
}

Tensor exchange(Op collective, const Tensor& x, int replicas) {
  if (collective == Op::all_reduce) return graph::all_reduce(x);
  return collective == Op::all_gather ? graph::all_gather(x, replicas) : graph::reduce_scatter(x);
}

}  // namespace

std::vector<Tensor> exchange_in_buckets(Op collective, const std::vector<Tensor>& tensors,
                                        const graph::BackendTraits& traits) {
  std::vector<Tensor> results(tensors.size());
  for (const Bucket& bucket : fill_buckets(tensors, traits.bucket_bytes)) {
    if (bucket.size() == 1) {
      results[bucket[0]] = exchange(collective, tensors[bucket[0]], traits.replicas);
      continue;
    }
    std::vector<Tensor> columns;
    for (const std::size_t index : bucket) {
      const Tensor& x = tensors[index];
      columns.push_back(collective == Op::all_reduce ? reshape(x, {1, x.size()}) : x);
    }
    const Tensor joined = exchange(collective, concatenate(columns, 1), traits.replicas);
    std::int64_t start = 0;
    for (std::size_t i = 0; i < bucket.size(); start += columns[i++].dim(1)) {
      const Tensor own = slice(joined, 1, start, start + columns[i].dim(1));
      results[bucket[i]] = collective == Op::all_reduce ? reshape(own, tensors[bucket[i]].shape()) : own;
    }
  }
  return results;
}

}  // namespace levin::train
