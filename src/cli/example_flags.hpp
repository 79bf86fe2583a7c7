#pragma once

#include "cli/flags.hpp"
#include "levin/tasks/pretraining.hpp"

namespace levin::cli {

/// Declares how pretraining examples are made, but for their length.
void add_example_flags(Flags& flags, tasks::PretrainOptions& options);

/// For a command that has no recipe: what those flags gave, and else the classic values.
tasks::ExampleOptions examples_from(const tasks::PretrainOptions& options, int sequence_length);

}  // namespace levin::cli
