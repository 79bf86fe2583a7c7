#include "devices/sharing.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "devices/devices.hpp"
#include "devices/hardware.hpp"
#include "devices/listing.hpp"

namespace levin::devices {
namespace {

DeviceNames visible_chips() {
  if (const auto selection = environment_variable("TPU_VISIBLE_CHIPS")) return split_list(*selection, ',');
  DeviceNames all(find_tpus(system_root()).installed);
  for (std::size_t chip = 0; chip < all.size(); ++chip) all[chip] = std::to_string(chip);
  return all;
}

// Slurm may close the other tasks' nodes to a task. CUDA then counts the rest from 0 in each.
DeviceNames visible_gpus() {
  DeviceNames open;
  for (const auto& node : numbered_entries(system_root() / "dev", "nvidia")) {
    if (may_open_device(node)) open.push_back(node.filename());
  }
  const auto selection = environment_variable("CUDA_VISIBLE_DEVICES");
  if (!selection) return open;
  DeviceNames selected = split_list(*selection, ',');
  selected.resize(find_gpus(system_root()).visible.count);
  for (std::string& name : selected) {
    if (const auto index = parse_index(name); index && *index < std::ssize(open)) name = open[*index];
  }
  return selected;
}

}  // namespace

DeviceNames visible_devices(AcceleratorKind kind) {
  return kind == AcceleratorKind::tpu ? visible_chips() : visible_gpus();
}

std::vector<std::int64_t> share_of(AcceleratorKind kind, const std::vector<DeviceNames>& on_host,
                                   std::size_t place) {
  const DeviceNames& own = on_host[place];
  const std::int64_t sharers = std::ranges::count(on_host, own);
  const bool overlaps = std::ranges::any_of(on_host, [&](const DeviceNames& other) {
    return other != own && std::ranges::find_first_of(other, own) != other.end();
  });
  if (sharers == 1 && !overlaps) return {};
  if (kind == AcceleratorKind::tpu) {
    refuse(
        "{} workers are on this host, and one process drives all its chips; start one worker for each host, "
        "or give "
        "each its own TPU_VISIBLE_CHIPS{}",
        on_host.size(), kCpuAdvice);
  }
  if (overlaps)
    refuse(
        "workers on this host have some GPUs in common; give all the same CUDA_VISIBLE_DEVICES, or each its "
        "own");
  if (sharers > std::ssize(own)) {
    refuse("{} workers on this host see the same {} GPU{}; start at most one for each GPU{}", sharers,
           own.size(), own.size() == 1 ? "" : "s", kCpuAdvice);
  }
  std::vector<std::int64_t> share(own.size() / sharers);
  const std::int64_t earlier =
      std::count(on_host.begin(), on_host.begin() + static_cast<std::ptrdiff_t>(place), own);
  std::iota(share.begin(), share.end(), earlier * std::ssize(share));
  return share;
}

std::vector<std::int64_t> own_share(AcceleratorKind kind, workers::MpiGroup& group) {
  const std::string own = fmt::format("{}", fmt::join(visible_devices(kind), ","));
  const std::vector<std::string> all = group.gather(own, workers::Patience::generous);
  std::vector<DeviceNames> on_host;
  std::size_t place = 0;
  for (const int rank : group.ranks_on_host()) {
    if (rank == group.rank()) place = on_host.size();
    on_host.push_back(split_list(all[rank], ','));
  }
  return share_of(kind, on_host, place);
}

}  // namespace levin::devices
