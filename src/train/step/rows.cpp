#include "train/step/rows.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/fail.hpp"
#include "graph/keys.hpp"
#include "levin/ops.hpp"

namespace levin::train {
namespace {

constexpr std::string_view kRule =
    "must have the examples, tokens or targets of the batch on its leading axes";

}  // namespace

Tensor row_keys(const Tensor& x, std::string_view role) {
  if (!x.defined()) refuse("{} is no tensor", role);
  const Tensor keys = graph::keys_of(x);
  if (!keys.defined() || x.rank() == 0) refuse("{}, of shape {}, {}", role, to_string(x.shape()), kRule);
  const int axes = std::max(1, graph::keyed_axes(x));
  const auto leading = [axes](const Tensor& tensor) {
    return Shape(tensor.shape().begin(), tensor.shape().begin() + axes);
  };
  return broadcast_to(reshape(keys, leading(keys)), leading(x));
}

Rows::Rows(Array values, const Array& keys, std::span<const nn::ExampleSize> sizes)
    : values_(std::move(values)),
      row_shape_(values_.shape().begin() + std::ssize(keys.shape()), values_.shape().end()) {
  const std::int64_t count = std::ssize(sizes);
  const auto all_keys = keys.values<std::uint32_t>();
  bool valid = true;
  for (std::int64_t index = 0; index < std::ssize(all_keys); ++index) {
    const std::uint32_t key = all_keys[index];
    if (key == 0) continue;
    const std::int64_t place = nn::place_of_key(count, key);
    valid = valid && key <= nn::key_for(count, place, sizes[place].tokens - 1);
    one_per_example_ = one_per_example_ || nn::is_example_key(count, key);
    rows_.push_back({place, index});
  }
  std::stable_sort(rows_.begin(), rows_.end(), [](const Row& a, const Row& b) { return a.place < b.place; });
  const auto same_place = [](const Row& a, const Row& b) { return a.place == b.place; };
  if (!valid ||
      (one_per_example_ && std::adjacent_find(rows_.begin(), rows_.end(), same_place) != rows_.end())) {
    refuse("a result of shape {} {}", to_string(values_.shape()), kRule);
  }
}

Array Rows::of_example(std::int64_t place) const {
  const auto [begin, end] = std::equal_range(rows_.begin(), rows_.end(), Row{place, 0},
                                             [](const Row& a, const Row& b) { return a.place < b.place; });
  const Array rows = gather({begin, end});
  return one_per_example_ ? rows.reshape(row_shape_) : rows;
}

Array Rows::gather(std::span<const Row> rows) const {
  Shape shape = row_shape_;
  shape.insert(shape.begin(), std::ssize(rows));
  Array gathered(values_.dtype(), std::move(shape));
  const std::size_t row_bytes = element_count(row_shape_) * size_of(values_.dtype());
  const auto source = values_.bytes();
  auto next = gathered.mutable_bytes().begin();
  for (const Row& row : rows)
    next = std::copy_n(source.subspan(row.index * row_bytes).begin(), row_bytes, next);
  return gathered;
}

}  // namespace levin::train
