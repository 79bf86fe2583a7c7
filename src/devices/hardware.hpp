#pragma once

#include <filesystem>
#include <string>

#include "levin/accelerator.hpp"

namespace levin::devices {

/// One kind of device, as the files under `sys` and `dev` and the variables that select devices show it.
struct Hardware {
  FoundDevices visible;

  /// Hidden ones included.
  int installed = 0;

  /// What is wrong with the selection, or with the driver. Empty if nothing is.
  std::string problem;
};

Hardware find_tpus(const std::filesystem::path& root);
Hardware find_gpus(const std::filesystem::path& root);

/// Such as "580.65.06", or nothing.
std::string gpu_driver_version(const std::filesystem::path& root);

/// What CUDA 13 needs that this machine lacks. Empty if it has all, or if that cannot be told.
std::string why_not_cuda13(const std::filesystem::path& root);

}  // namespace levin::devices
