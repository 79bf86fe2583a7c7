#pragma once

#include "tasks/classification/class_table.hpp"

namespace levin::tasks {

/// The encoder for a table of classes or amounts. Where two may suit it, a probe on each decides.
EncoderChoice choose_classifying_encoder(const TaskData& data, Language language, const EncoderLoader& load,
                                         const TrainingOptions& training);

}  // namespace levin::tasks
