#include "nn/example_hash.hpp"

#include <fmt/core.h>

#include "core/checksum.hpp"
#include "core/random.hpp"

namespace levin::nn {
namespace {

constexpr std::int64_t kMostExamples = 1 << 16;
constexpr std::size_t kMostBytes = 256 << 20;

class ExampleHash {
 public:
  void add(const Example& example) {
    add_array(example.target_positions);
    for (const auto* fields : {&example.values, &example.tokens, &example.targets}) {
      for (const auto& [name, array] : *fields) {
        checksum_.add(name);
        add_array(array);
      }
    }
  }

  std::uint64_t value() const { return checksum_.value(); }
  std::size_t bytes() const { return bytes_; }

 private:
  void add_array(const Array& array) {
    checksum_.add(fmt::format("{}{}", to_string(array.dtype()), to_string(array.shape())));
    checksum_.add(array.bytes());
    bytes_ += array.bytes().size();
  }

  Checksum checksum_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::uint64_t hash_of(std::span<const Example> examples) {
  ExampleHash hash;
  for (const Example& example : examples) hash.add(example);
  return hash.value();
}

std::uint64_t hash_of(const Dataset& data, const Pass& pass) {
  const std::int64_t size = data.size();
  ExampleHash hash;
  for (std::int64_t i = 0; i < std::min(size, kMostExamples) && hash.bytes() < kMostBytes; ++i)
    hash.add(data.get(random::shuffled_index(0, i, size), pass));
  return hash.value();
}

}  // namespace levin::nn
