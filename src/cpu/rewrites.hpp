#pragma once

#include "graph/program.hpp"

namespace levin::cpu {

/// The program simplified, and with its operations in the forms that the kernels take. Some of those are the
/// CPU's own, so only the planner may read the result.
graph::Program suited_to_kernels(const graph::Program& program, int replicas);

}  // namespace levin::cpu
