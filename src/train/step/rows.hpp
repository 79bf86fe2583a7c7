#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "levin/tensor.hpp"
#include "nn/packing.hpp"

/// Undoes packing. A program gives out a tensor together with the keys of its rows, and those say whose
/// each row is, whatever the model did to it.
namespace levin::train {

/// The keys of the leading axes of `x`. Throws if it has none; `role` says what the tensor is for.
Tensor row_keys(const Tensor& x, std::string_view role);

/// One replica's result.
class Rows {
 public:
  /// `sizes` are those of the global batch.
  Rows(Array values, const Array& keys, std::span<const nn::ExampleSize> sizes);

  /// [n, ...]: all rows but padding, in the order of the examples.
  Array all() const { return gather(rows_); }

  /// As `Prediction` describes it.
  Array of_example(std::int64_t place) const;

 private:
  struct Row {
    std::int64_t place;
    std::int64_t index;
  };

  Array gather(std::span<const Row> rows) const;

  Array values_;
  Shape row_shape_;
  std::vector<Row> rows_;
  bool one_per_example_ = false;
};

}  // namespace levin::train
