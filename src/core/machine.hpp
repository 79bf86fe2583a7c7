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

/// The same bytes in processes that may run on the same cores.
std::string affinity_mask();

/// The bytes that this process can still take, by the machine's memory and its container's limit.
std::int64_t available_memory();

std::string host_name();
int process_id();

/// The kernel's list of the processor's instruction sets.
std::string processor_features();

/// Only on 64-bit Arm.
bool has_arm_dot_products();

}  // namespace levin
