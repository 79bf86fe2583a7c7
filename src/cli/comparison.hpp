#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/task_flags.hpp"

namespace levin::cli {

/// `evaluate --against`: compares the model of `inference` with another, and prints the result.
void compare_models(const Flags& flags, const InferenceFlags& inference, const std::string& against,
                    const std::vector<std::filesystem::path>& paths, const tasks::TableFormat& format);

}  // namespace levin::cli
