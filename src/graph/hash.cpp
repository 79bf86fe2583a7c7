#include "graph/hash.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>

#include "core/checksum.hpp"
#include "graph/node.hpp"

namespace levin::graph {
namespace {

void add_attributes(const Attributes& own, Checksum& hash) {
  const Patches& patches = own.patches;
  hash.add(fmt::format("{} {:.6g} {} {} {} {} {} {} {} {} {} {} {} {} {} {}", own.name, own.value, own.axis,
                       own.start, own.order, own.transpose_a, own.transpose_b, own.heads, own.causal,
                       own.window, own.reversed, patches.size, patches.stride, patches.padding,
                       patches.dilation, patches.groups));
  const Array literal = own.literal.dtype() == DType::f32 ? own.literal.cast(DType::bf16) : own.literal;
  hash.add(literal.bytes());
}

}  // namespace

std::uint64_t hash_of(std::span<const Tensor> roots) {
  std::unordered_map<const Node*, std::uint64_t> hashes;
  const auto add_values = [&](std::span<const Tensor> values, Checksum& hash) {
    for (const Tensor& x : values) hash.add(fmt::format(" {}.{}", hashes.at(&node_of(x)), Access::result(x)));
  };
  for (const NodePtr& node : nodes_behind(roots)) {
    Checksum hash;
    hash.add(name_of(node->op));
    for (const Type& type : node->results) hash.add(fmt::format(" {}{}", to_string(type.dtype), type.shape));
    add_attributes(node->attributes, hash);
    add_values(node->operands, hash);
    hashes[node.get()] = hash.value();
  }
  Checksum all;
  add_values(roots, all);
  return all.value();
}

}  // namespace levin::graph
