#pragma once

#include <filesystem>
#include <list>
#include <string>

#include "core/listing.hpp"
#include "levin/accelerator.hpp"
#include "levin/environment.hpp"
#include "pjrt/backend.hpp"

namespace levin::devices {

/// The absolute folders in `PYTHONPATH`; and those followed by all others in which pip may have put a
/// package.
Paths python_path();
Paths package_folders();

/// The folder in which pip put the CUDA plugin's `jax_plugins`, and NVIDIA's packages with it.
std::filesystem::path packages_beside(const std::filesystem::path& plugin);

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

/// Whether attention goes to cuDNN where it can.
bool tries_cudnn(const std::filesystem::path& plugin);

/// Makes its folder. Throws `InputError` if one that was asked for cannot be made.
pjrt::CompileCache open_compile_cache(const Accelerator& accelerator);

}  // namespace levin::devices
