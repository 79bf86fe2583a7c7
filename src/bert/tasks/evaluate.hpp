#pragma once

#include <span>

#include "bert/tasks/glue.hpp"

namespace levin::bert {

Evaluation evaluate_texts(const Classifier& classifier, std::span<const LabelledText> texts);

/// Adds the metrics of MNLI's second development set.
void add_mismatched(Evaluation& evaluation, const Evaluation& mismatched);

}  // namespace levin::bert
