#include "devices/plugins.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "core/shared_library.hpp"
#include "devices/hardware.hpp"
#include "devices/listing.hpp"

namespace levin::devices {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCuda13 = "jax_plugins/xla_cuda13/xla_cuda_plugin.so";
constexpr const char* kCuda12 = "jax_plugins/xla_cuda12/xla_cuda_plugin.so";

Paths absolute_folders_in(const std::string& variable) {
  Paths folders;
  for (const auto& entry : split_list(environment_variable(variable).value_or(""), ':')) {
    if (entry.starts_with('/')) folders.emplace_back(entry);
  }
  return folders;
}

// The tops of Python environments: the active ones, those on PATH, the user's, and the system's.
Paths python_prefixes() {
  Paths prefixes;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    std::ranges::copy(absolute_folders_in(variable), std::back_inserter(prefixes));
  }
  for (const auto& folder : absolute_folders_in("PATH")) {
    if (!is_present(folder / "python3")) continue;
    const fs::path top = (folder / "python3").parent_path().parent_path();
    prefixes.push_back(top);
    const Paths pyenv_versions = entries(top / "versions");  // pyenv puts only its shims on PATH
    prefixes.insert(prefixes.end(), pyenv_versions.rbegin(), pyenv_versions.rend());
  }
  for (const auto& home : absolute_folders_in("HOME")) {
    for (const char* top : {".local", "miniforge3", "miniconda3", "anaconda3"})
      prefixes.push_back(home / top);
  }
  for (const char* top : {"usr/local", "usr", "opt/conda"}) prefixes.push_back(system_root() / top);
  return prefixes;
}

fs::path find_in(const Paths& folders, const Paths& files) {
  for (const auto& folder : folders) {
    for (const auto& file : files) {
      if (is_present(folder / file)) return folder / file;
    }
  }
  return {};
}

Paths user_caches() {
  Paths caches = absolute_folders_in("XDG_CACHE_HOME");
  for (const auto& home : absolute_folders_in("HOME")) caches.push_back(home / ".cache");
  return caches;
}

// There, pip takes an empty package of that name for the CUDA 13 plugin.
bool has_old_python() {
  constexpr std::string_view kPrefix = "python3.";
  constexpr int kFirstMinor = 11;
  for (const auto& prefix : python_prefixes()) {
    const Paths versions = numbered_entries(prefix / "lib", kPrefix);
    if (versions.empty()) continue;
    return parse_index(versions.back().filename().string().substr(kPrefix.size())) < kFirstMinor;
  }
  return false;
}

std::string missing_gpu_plugin() {
  std::string lack = why_not_cuda13(system_root());
  if (lack.empty() && has_old_python()) lack = "Python 3.11 or later";
  return fmt::format(
      "the GPU's plugin is not installed{}. Run `pip install 'jax-cuda{}-plugin[with-cuda]'`, or give "
      "`accelerator.plugin`",
      lack.empty() ? "" : " for CUDA 12, and CUDA 13 needs " + lack, lack.empty() ? 13 : 12);
}

fs::path find_cpu_plugin() {
  if (fs::path built_with = pjrt::cpu_plugin_of_build(); is_present(built_with)) return built_with;
  // A copied program finds what scripts/fetch-pjrt has left on its new machine.
  Paths folders = package_folders();
  for (const auto& cache : user_caches()) {
    std::ranges::copy(entries(cache / "levin/pjrt", "xla-cpu-pjrt-"), std::back_inserter(folders));
  }
  return find_in(folders, {"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"});
}

}  // namespace

Paths python_path() { return absolute_folders_in("PYTHONPATH"); }

Paths package_folders() {
  Paths folders = python_path();
  // The wheel's library lies in levin/lib, and its extras beside it, in an environment that need not be
  // active.
  if (const fs::path package = own_folder().parent_path(); is_present(package / "py.typed"))
    folders.push_back(package.parent_path());
  for (const auto& prefix : python_prefixes()) {
    const Paths versions = entries(prefix / "lib", "python3");
    for (auto newest = versions.rbegin(); newest != versions.rend(); ++newest) {
      folders.push_back(*newest / "site-packages");
      folders.push_back(*newest / "dist-packages");
    }
  }
  return folders;
}

fs::path packages_beside(const fs::path& plugin) {
  return fs::canonical(plugin).parent_path().parent_path().parent_path();
}

fs::path find_plugin(AcceleratorKind kind) {
  if (kind != AcceleratorKind::gpu || why_not_cuda13(system_root()).empty()) return find_any_plugin(kind);
  return find_in(package_folders(), {kCuda12});
}

fs::path find_any_plugin(AcceleratorKind kind) {
  if (kind == AcceleratorKind::xla_cpu) return find_cpu_plugin();
  if (kind == AcceleratorKind::gpu) return find_in(package_folders(), {kCuda13, kCuda12});
  const std::string named = environment_variable("TPU_LIBRARY_PATH").value_or("");
  return named.empty() ? find_in(package_folders(), {"libtpu/libtpu.so"}) : fs::path(named);
}

std::string missing_plugin(AcceleratorKind kind) {
  switch (kind) {
    case AcceleratorKind::tpu:
      return "the TPU's library, libtpu, is not installed. Run `pip install libtpu`, or set TPU_LIBRARY_PATH";
    case AcceleratorKind::gpu: return missing_gpu_plugin();
    default: return "XLA's CPU plugin is not installed. Run scripts/fetch-pjrt or `pip install xla-cpu-pjrt`";
  }
}

bool is_cuda_plugin(const fs::path& plugin) {
  std::error_code ignored;
  return fs::canonical(plugin, ignored).filename() == "xla_cuda_plugin.so";
}

void quieten_plugins(std::list<ScopedEnvironment>& environment) {
  hold_default(environment, "TF_CPP_MIN_LOG_LEVEL", "1");
  hold_default(environment, "GRPC_VERBOSITY", "ERROR");
}

pjrt::Options compiler_flags(const fs::path& plugin, bool deterministic) {
  pjrt::Options flags;
  if (!is_cuda_plugin(plugin)) return flags;
  if (deterministic) flags["xla_gpu_deterministic_ops"] = true;
  // pip puts ptxas and libdevice beside the plugin's package. Without them, XLA looks for a CUDA toolkit.
  const fs::path package = fs::canonical(plugin).parent_path();
  const fs::path toolkit =
      packages_beside(plugin) / (package.filename() == "xla_cuda12" ? "nvidia/cuda_nvcc" : "nvidia/cu13");
  if (is_present(toolkit / "nvvm")) flags["xla_gpu_cuda_data_dir"] = toolkit.string();
  return flags;
}

bool tries_cudnn(const fs::path& plugin) {
  return is_cuda_plugin(plugin) && environment_variable("LEVIN_CUDNN_ATTENTION") != "0";
}

pjrt::CompileCache open_compile_cache(const Accelerator& accelerator) {
  constexpr double kMostGibibytes = 1 << 30;
  const double size = accelerator.compile_cache_gibibytes;
  if (!(size >= 0)) refuse("`accelerator.compile_cache_gibibytes` must be 0 or more, not {}", size);
  if (size == 0) return {};
  const auto bytes = static_cast<std::int64_t>(std::min(size, kMostGibibytes) * (1 << 30));
  if (!accelerator.compile_cache.empty()) {
    make_folder(accelerator.compile_cache);
    return {fs::absolute(accelerator.compile_cache), bytes};
  }
  const Paths caches = user_caches();
  if (caches.empty()) return {};
  // Entries are code that will run, so others must not write here. A home that is read-only gives no cache.
  const fs::path folder = caches.front() / "levin/compiled";
  std::error_code ignored;
  if (fs::create_directories(folder, ignored)) fs::permissions(folder, fs::perms::owner_all, ignored);
  return {folder, bytes};
}

}  // namespace levin::devices
