#pragma once

#include <span>

#include "tasks/classification/glue.hpp"

namespace levin::tasks {

/// What is kept of a row's answer.
struct Outcome {
  double prediction = 0;  ///< A class's id, or a value.
  double score = 0;       ///< That class's.
};

/// Appends an outcome for each text to `outcomes`, if that is given.
Evaluation evaluate_texts(const Classifier& classifier, std::span<const LabelledText> texts,
                          std::vector<Outcome>* outcomes = nullptr);

/// The same for `answers` that are known already, one for each text.
Evaluation evaluate_answers(const Classifier& classifier, std::span<const LabelledText> texts,
                            std::span<const Answer> answers, std::vector<Outcome>& outcomes);

/// Streams the rows of the files through the classifier.
Evaluation evaluate_tables(const Classifier& classifier, std::span<const std::filesystem::path> tables,
                           const TableFormat& format, const CallOptions& call = {});

/// Adds the metrics of MNLI's second development set.
void add_mismatched(Evaluation& evaluation, const Evaluation& mismatched);

}  // namespace levin::tasks
