#pragma once

#include <filesystem>

#include "bert/tasks/rows.hpp"

namespace levin::bert {

/// Writes the predictions for a test set in the form that the benchmark's site takes.
void write_submission(const Classifier& classifier, TextRows rows, const std::filesystem::path& file);

}  // namespace levin::bert
