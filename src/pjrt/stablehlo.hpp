#pragma once

#include <string>

#include "graph/backend.hpp"

namespace levin::pjrt {

/// `program` as a StableHLO module for such a back end. Its `main` takes the inputs, and returns the outputs
/// and then the values of the updates, to each of which its input is donated.
std::string to_stablehlo(const graph::Program& program, const graph::BackendTraits& traits);

}  // namespace levin::pjrt
