#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace levin {

/// More than any one host has cores.
inline constexpr int kMaxThreads = 1024;

/// Where `sys`, `dev` and `proc` are read: `LEVIN_SYSROOT` if it is set, else the root.
std::filesystem::path system_root();

/// The cores that this process may use, by its affinity mask and its container's quota.
int usable_cores();

/// The bytes that this process can still take, by the machine's memory and its container's limit.
std::int64_t available_memory();

std::string host_name();

/// The folder of the shared library or, where Levin is linked statically, of the program.
std::filesystem::path own_folder();

}  // namespace levin
