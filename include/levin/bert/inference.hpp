#pragma once

#include "levin/bert/folder.hpp"
#include "levin/tasks/classification.hpp"
#include "levin/tasks/embedding.hpp"

/// The names of release 0.1.
namespace levin::bert {

using tasks::Answer;
using tasks::Classifier;
using tasks::Embedder;
using tasks::InferenceOptions;
using tasks::Pooling;
using tasks::Text;
using tasks::TextVector;

}  // namespace levin::bert
