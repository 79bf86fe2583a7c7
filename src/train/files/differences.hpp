#pragma once

#include <span>
#include <string>
#include <vector>

#include "train/files/records.hpp"

/// How two runs differ in their settings.
namespace levin::train {

struct Change {
  std::string name, before, after;
};

/// Values count, and not their spelling: 1 is 1.0, and "Adam(0.0001)" is "Adam(1e-4)".
std::vector<Change> changes(const Settings& then, const Settings& now);

/// A line for each difference that rules out a resume, as far as `now` is filled in.
std::vector<std::string> differences(const RunDescription& then, const RunDescription& now);

/// The model's size, and a hash of its names and shapes. The wording is part of the format.
std::string describe(std::span<const ParameterInfo> parameters);

}  // namespace levin::train
