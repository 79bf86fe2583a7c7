#pragma once

#include <filesystem>
#include <list>
#include <string>

#include "levin/accelerator.hpp"
#include "levin/environment.hpp"
#include "pjrt/backend.hpp"

namespace levin::devices {

/// How much of a GPU's memory a run may take. CUDA and NCCL need the rest.
inline constexpr float kGpuMemoryShare = 0.9F;

/// The installed plugin for `tpu`, `gpu` or `xla_cpu`, or an empty path. It runs no Python, and passes over
/// relative entries of search paths: a library is never taken from the working folder unasked.
std::filesystem::path find_plugin(AcceleratorKind kind);

/// The same, but also one that this machine's GPU could not use.
std::filesystem::path find_any_plugin(AcceleratorKind kind);

/// Says that the kind's plugin is missing, and how to install it.
std::string missing_plugin(AcceleratorKind kind);

/// Whether the file is, or links to, XLA's CUDA plugin. No other takes its options.
bool is_cuda_plugin(const std::filesystem::path& plugin);

/// Keeps a plugin's remarks off standard error, but not its warnings, unless the user has set their level.
void quieten_plugins(std::list<ScopedEnvironment>& environment);

pjrt::Options compiler_flags(const std::filesystem::path& plugin, bool deterministic);

/// The driver's version, and those of NVIDIA's packages beside the CUDA plugin. A compiled program holds
/// cuDNN's plans, which another version need not read.
std::string describe_cuda(const std::filesystem::path& plugin);

/// Whether attention goes to cuDNN where it can.
bool tries_cudnn(const std::filesystem::path& plugin);

/// Makes its folder. Throws `InputError` if one that was asked for cannot be made.
pjrt::CompileCache open_compile_cache(const Accelerator& accelerator);

}  // namespace levin::devices
