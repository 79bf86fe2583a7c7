#pragma once

#include <filesystem>
#include <string>

#include "pjrt/backend.hpp"

/// What XLA's CUDA plugin needs in order to start: NVIDIA's libraries, and a rule for the card's memory.
namespace levin::devices {

/// Of the libraries that the plugin will get. Each is 10,000 x major + 100 x minor + patch, or 0 if it is
/// unknown.
struct CudaVersions {
  int runtime = 0;
  int cublas = 0;
  int cudnn = 0;

  /// A library that the plugin cannot do without and that is nowhere, with the remedy. Or nothing.
  std::string missing;
};

/// Loads NVIDIA's libraries from pip's folders, so that the plugin gets those when it asks for them by name.
/// It loads none for a plugin that is not in its package's folder, whose name tells the version of CUDA.
CudaVersions load_cuda_libraries(const std::filesystem::path& plugin);

/// Why a run on so many GPUs must not use these libraries, with the remedy, or nothing.
std::string cuda_problem(const CudaVersions& versions, int gpus);

/// Those versions, the driver's, and those of NVIDIA's packages beside the plugin. A compiled program holds
/// cuDNN's plans, which another version need not read.
std::string describe_cuda(const std::filesystem::path& plugin, const CudaVersions& versions);

/// The most of a GPU's memory that a process may take.
float gpu_memory_share();

/// For the plugin's client. The user's variables come before `preallocate`.
pjrt::Options gpu_memory_options(bool preallocate);

}  // namespace levin::devices
