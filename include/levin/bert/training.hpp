#pragma once

#include "levin/bert/hub.hpp"
#include "levin/tasks/training.hpp"

/// The names of release 0.1.
namespace levin::bert {

using tasks::Recipe;
using tasks::TrainingOptions;

}  // namespace levin::bert
