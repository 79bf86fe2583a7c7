#pragma once

#include "levin/bert/config.hpp"
#include "levin/bert/examples.hpp"
#include "levin/tasks/pretraining.hpp"

/// The names of release 0.1.
namespace levin::bert {

using tasks::plan_pretraining;
using tasks::PretrainingStep;

}  // namespace levin::bert
