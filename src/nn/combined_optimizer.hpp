#pragma once

#include <string>
#include <vector>

#include "levin/optimizers.hpp"

namespace levin::nn {

/// Throws `InputError` if the parameter belongs to none.
const OptimizerPart& part_for(const std::vector<OptimizerPart>& parts, const std::string& path);

/// The names of what any optimizer lowers, in the order of their turns within a step.
std::vector<std::string> losses_of(const Optimizer& optimizer);

}  // namespace levin::nn
