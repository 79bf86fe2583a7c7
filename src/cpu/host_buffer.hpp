#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "cpu/packed_weight.hpp"
#include "graph/backend.hpp"

namespace levin::cpu {

class HostBuffer final : public graph::Buffer {
 public:
  explicit HostBuffer(Array values) : array_(std::move(values)), type_{array_.dtype(), array_.shape()} {}

  const graph::Type& type() const override { return type_; }
  const Array& array() const { return array_; }

  Array& mutable_array() {
    packed_.clear();
    return array_;
  }

  /// The place of each packed form of `inputs`. Those that are new are made here, on the threads of `call`.
  /// Only one thread may be in this function for the same buffers.
  static std::vector<const std::byte*> packed(std::span<const PackedInput> forms,
                                              std::span<graph::Buffer* const> inputs, const Call& call);

 private:
  Array array_;
  graph::Type type_;
  std::map<PackedWeight, std::shared_ptr<std::byte>> packed_;
};

}  // namespace levin::cpu
