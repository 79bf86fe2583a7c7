#include <cmath>

#include "train/step/passes.hpp"

namespace levin::train {

// As Adam's moments are, the average is corrected for its start. So it is of the updated weights alone, and a
// short run's does not cling to the first ones.
void apply_averaging(Draft& draft, double decay) {
  Tensor share;
  if (draft.update && !draft.averaged_paths.empty()) {
    const std::string count_slot = draft.of_turn(slot::kUpdateCount);
    const Tensor count = draft.written(count_slot);
    const Tensor mass = 1.0 - exp(count * std::log(decay));
    share = where(count > draft.input(count_slot), minimum((1 - decay) / mass, 1.0), 0.0);
  }
  for (const std::string& path : draft.averaged_paths) {
    const std::string own = std::string(slot::kWeights) + path;
    const std::string name = std::string(slot::kAverage) + path;
    const Tensor weight = draft.input(own);
    const Tensor average = draft.read(name, graph::type_of(weight), graph::node_of(weight).source);
    if (share.defined() && draft.is_written(own))
      draft.write(name, average + share * (draft.written(own) - average));
  }
}

}  // namespace levin::train
