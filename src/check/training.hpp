#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "levin/run.hpp"

/// Checks that train with a recipe of `pretrain` on random text. Each says what it found, or throws `Error`.
namespace levin::check {

std::string compare_with_cpu(std::string_view recipe, const RunOptions& run);

/// `folder` is for the run that is stopped.
std::string stop_and_resume(std::string_view recipe, const RunOptions& run,
                            const std::filesystem::path& folder);

std::string time_step(std::string_view model_size, int sequences, const RunOptions& run);

}  // namespace levin::check
