#pragma once

#include "levin/bert/inference.hpp"
#include "levin/bert/training.hpp"
#include "levin/tasks/finetuning.hpp"

/// The names of release 0.1.
namespace levin::bert {

using tasks::ClassFigures;
using tasks::evaluate;
using tasks::Evaluation;
using tasks::finetune;
using tasks::FinetuneOptions;
using tasks::FinetuneResult;
using tasks::GlueTask;
using tasks::predict;
using tasks::TableFormat;
using tasks::Trial;
using tasks::write_predictions;

}  // namespace levin::bert
