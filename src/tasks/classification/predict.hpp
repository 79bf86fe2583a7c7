#pragma once

#include <filesystem>

#include "levin/tasks/classification.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {

/// Streams JSON Lines to `sink`, a batch at a time: "label" and "scores" for each row, or its "value".
void predict_as_json(const Classifier& classifier, const std::filesystem::path& table,
                     const std::function<void(std::string_view lines)>& sink, const TableFormat& format,
                     const PredictionLayout& layout);
void predict_as_json(const Classifier& classifier, std::span<const Text> texts,
                     const std::function<void(std::string_view)>& sink, int top);

/// Writes the predictions for a test set in the form that the benchmark's site takes.
void write_submission(const Classifier& classifier, TextRows rows, const std::filesystem::path& file);

}  // namespace levin::tasks
