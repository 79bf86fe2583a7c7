#pragma once

#include "levin/bert/config.hpp"
#include "levin/models/encoder.hpp"
#include "levin/tasks/pretraining_models.hpp"

/// The names of release 0.1.
namespace levin::bert {

using models::Encoder;
using models::make_example;
using models::Pooler;
using tasks::MaskedWordModel;
using tasks::PretrainingModel;

}  // namespace levin::bert
