#pragma once

#include "cli/flags.hpp"
#include "levin/optimizers.hpp"

namespace levin::cli {

/// Declares the flags that decide the memory of a step, which training and `plan` share.
void add_update_flags(Flags& flags, UpdateOptions& update);

}  // namespace levin::cli
