#pragma once

#include "levin/bert/folder.hpp"
#include "levin/tasks/fill_mask.hpp"

/// The names of release 0.1.
namespace levin::bert {

using tasks::Guess;
using tasks::MaskFiller;

}  // namespace levin::bert
