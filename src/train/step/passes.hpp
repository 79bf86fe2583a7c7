#pragma once

#include "levin/accelerator.hpp"
#include "levin/precision.hpp"
#include "train/step/draft.hpp"

/// A program is traced in 32 bits, and its update as if one replica had the whole gradient. These passes then
/// make it what the run asks for, in this order.
namespace levin::train {

/// Sums the gradients over the replicas, and shares the update among them as `strategy` says.
void apply_strategy(Draft& draft, Strategy strategy);

/// Adds a part's gradients to the slots `names`, in the form that `apply_strategy` has the update read.
void accumulate_gradients(Draft& draft, Strategy strategy, std::span<const std::string> names,
                          std::vector<Tensor> gradients);

/// Has a training program keep the moving average of each weight that has one.
void apply_averaging(Draft& draft, double decay);

/// Narrows the weights and the optimizer's state, and the operands of products.
void apply_precision(Draft& draft, const TypePolicy& types);

/// The second half of that.
void use_products_in(DType dtype, graph::Program& program);

}  // namespace levin::train
