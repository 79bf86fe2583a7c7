#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <string_view>

#include "levin/environment.hpp"

/// What libtpu needs in order to start, and why it may not.
namespace levin::devices {

/// Why this process could not open the visible chips, with the remedy, or nothing. It opens none.
std::string tpu_access_problem();

/// The same, from what libtpu said when it failed to start.
std::string explain_tpu_failure(std::string_view message);

inline constexpr std::string_view kSilentTpuAdvice =
    "On a slice of several hosts, libtpu waits for the others: set TPU_VISIBLE_CHIPS to use this host alone. "
    "In a container, use the host's network, so that it can reach the metadata server. Else restart the TPU";

/// Keeps libtpu from asking a cloud's metadata server, on which it can hang, where the real machine has no
/// TPU.
void skip_metadata_without_tpu(std::list<ScopedEnvironment>& environment);

/// Adds to `LIBTPU_INIT_ARGS` the flag that JAX adds, unless the user has set it either way.
void add_libtpu_flags(const std::filesystem::path& plugin, std::list<ScopedEnvironment>& environment);

/// Tells libtpu the grid that the `chips` in `TPU_VISIBLE_CHIPS` form, unless the user has.
void describe_visible_chips(int chips, std::list<ScopedEnvironment>& environment);

}  // namespace levin::devices
