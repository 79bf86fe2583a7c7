#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "levin/accelerator.hpp"
#include "workers/mpi_group.hpp"

/// How the workers on one host divide its devices.
namespace levin::devices {

/// The devices that a process sees, in its plugin's order, by names that hold throughout its host.
using DeviceNames = std::vector<std::string>;

DeviceNames visible_devices(AcceleratorKind kind);

/// Which of its visible devices the worker at `place` takes, or none for all of them. Workers that see the
/// same GPUs divide them. Throws `InputError` if two would have one device.
std::vector<std::int64_t> share_of(AcceleratorKind kind, const std::vector<DeviceNames>& on_host,
                                   std::size_t place);

/// The same for this worker of `group`. All must call it.
std::vector<std::int64_t> own_share(AcceleratorKind kind, workers::MpiGroup& group);

}  // namespace levin::devices
