#pragma once

#include <map>
#include <memory>

#include "graph/backend.hpp"
#include "graph/node.hpp"
#include "onnx/builder.hpp"

namespace levin::onnx {

/// How the graph holds a type. `u32` is `i64` below 2^32, since runtimes have few operations on unsigned
/// numbers, and the narrow floats are `f32`.
ElementType element_type_of(DType dtype);

/// What one of Levin's tensors has become. Reshapes and broadcasts wait until an operation needs them, and
/// most never do. So the layers work on [batch, length, width], which is the form that runtimes fuse.
struct Value {
  static Value of(Name name, const Sizes& shape) { return {std::move(name), {}, shape, shape, shape}; }

  Name name;
  Tensor weights;  ///< In place of a name, if no input changes it.
  Sizes held;      ///< The shape that the name has.
  Sizes compact;   ///< The same elements in the tensor's rank, with 1 for the axes that are broadcast.
  Sizes shape;
};

/// Whether all axes, or all but the last, have the size 1.
bool is_single(const Sizes& shape);
bool is_row(const Sizes& shape);

/// A graph that is being built, with sizes and `Value`s.
class Values : public Builder {
 public:
  Values();

  /// The input whose first axes are the batch's examples and, if there are tokens, its length.
  void take_sizes_from(Name input) { sized_input_ = std::move(input); }

  /// `i64` [1], [rank], and 0, 1, ..., count - 1.
  Name size(const Size& size);
  Name sizes(const Sizes& shape);
  Name range(const Size& count);

  /// The elements of `x.compact`, in the shape `form`.
  Name in_form(const Value& x, const Sizes& form);

  /// `x` with its broadcast done.
  Value expanded(const Value& x);

  /// `x` in its own shape.
  Name plain(const Value& x) { return in_form(expanded(x), x.shape); }

  /// Computes a tensor that depends only on parameters and constants.
  Array compute(const Tensor& weights);

 private:
  Name reshape(const Name& x, const Sizes& shape);

  Name sized_input_;
  std::unique_ptr<graph::Backend> host_;
};

}  // namespace levin::onnx
