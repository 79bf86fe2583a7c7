#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "levin/tensor.hpp"

namespace levin::graph {

struct Program {
  /// After a run, the buffer that was passed for `inputs[input]` holds `value`, which has the same type.
  /// Everything in the program, the outputs too, reads the old contents.
  struct Update {
    int input = 0;
    Tensor value;
  };

  /// Every input that the rest depends on. Unused ones do no harm.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Update> updates;

  /// Those of the inputs whose buffers serve many runs unchanged. A back end may keep other forms of them.
  std::vector<Tensor> fixed_inputs;

  /// The outputs, then the values of the updates.
  std::vector<Tensor> roots() const;

  /// This program after one of the functions in rewrite.hpp.
  Program rewritten(const std::function<std::vector<Tensor>(std::span<const Tensor>)>& pass) const;

  /// Throws if an input is not listed, or an update does not match its input.
  void validate() const;

  /// Multiplications and additions in the program's products, counting attention over whole rows.
  std::int64_t product_operations() const;
};

}  // namespace levin::graph
