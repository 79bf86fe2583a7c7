#include "cpu/stage_io.hpp"

#include <algorithm>

namespace levin::cpu {

using graph::id_of;

StageIo::StageIo(Stage given) : stage(std::move(given)), loop(stage, loop_sources) {
  if (stage.operation) {
    for (const Tensor& operand : stage.operation->operands) reads.push_back(stored_value(operand));
    writes = graph::results_of(stage.operation);
  }
  for (const OperandView& view : loop_sources) reads.push_back(view.source);
  writes.insert(writes.end(), stage.loop_results.begin(), stage.loop_results.end());
}

bool StageIo::loop_may_overwrite(const Tensor& value) const {
  const auto is_value = [&](const Tensor& read) { return id_of(read) == id_of(value); };
  const auto is_spread = [&](const OperandView& view) { return view.is_broadcast && is_value(view.source); };
  return links.empty() && std::none_of(reads.begin(), reads.end() - std::ssize(loop_sources), is_value) &&
         std::ranges::none_of(loop_sources, is_spread);
}

}  // namespace levin::cpu
