#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "levin/check.hpp"

namespace levin::check {

/// `text` without the names of folders, the user, the host, addresses and devices' serial numbers. `paths`
/// are some that it may hold.
std::string without_private_words(std::string text, const std::vector<std::filesystem::path>& paths);

/// `unfinished` is the check that comes next, or is empty.
void write_report(const std::filesystem::path& file, const Accelerator& accelerator,
                  const DeviceSurvey& survey, const std::vector<CheckResult>& results,
                  const std::string& unfinished);

}  // namespace levin::check
