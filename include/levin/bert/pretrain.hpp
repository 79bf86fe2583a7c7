#pragma once

#include "levin/bert/examples.hpp"
#include "levin/bert/folder.hpp"
#include "levin/bert/training.hpp"
#include "levin/tasks/pretraining.hpp"

/// The names of release 0.1.
namespace levin::bert {

using tasks::evaluate_corpus;
using tasks::pretrain;
using tasks::PretrainOptions;

}  // namespace levin::bert

// A call without a namespace finds it by its arguments.
namespace levin::models {
using tasks::evaluate_corpus;
}
