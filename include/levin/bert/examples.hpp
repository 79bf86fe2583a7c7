#pragma once

#include "levin/tasks/masked_text.hpp"

/// The names of release 0.1.
namespace levin::bert {

using tasks::describe;
using tasks::Drawing;
using tasks::ExampleOptions;
using tasks::examples_of;
using tasks::MaskedText;
using tasks::NextSentence;
using tasks::PretrainingData;
using tasks::write_tfrecords;

}  // namespace levin::bert
