#include "devices/tpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "core/mapped_file.hpp"
#include "devices/hardware.hpp"
#include "devices/listing.hpp"

namespace levin::devices {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBusyAdvice =
    "A chip serves one process at a time: stop that one, or give each its own chips with TPU_VISIBLE_CHIPS";
constexpr std::string_view kPermissionAdvice =
    "Give your user access with `sudo chmod a+rw /dev/accel* /dev/vfio/*`, or start the container with "
    "--privileged";

// One for each chip: /dev/accel* up to v4, and /dev/vfio/* since.
Paths device_nodes(const fs::path& root) {
  const Paths nodes = numbered_entries(root / "dev", "accel");
  return nodes.empty() ? numbered_entries(root / "dev/vfio") : nodes;
}

// The other processes that have some of `nodes` open, by node. Those of other users cannot be seen.
std::map<fs::path, std::string> holders_of(const Paths& nodes, const fs::path& root) {
  std::map<fs::path, std::string> holders;
  if (nodes.empty()) return holders;
  for (const auto& process : numbered_entries(root / "proc")) {
    if (process.filename() == std::to_string(process_id())) continue;
    for (const auto& descriptor : entries(process / "fd")) {
      std::error_code ignored;
      const fs::path target = fs::read_symlink(descriptor, ignored);
      for (const auto& node : nodes) {
        if (node != target && node != root / target.relative_path()) continue;
        holders[node] =
            fmt::format("process {} ({})", process.filename().string(), first_line(process / "comm"));
      }
    }
  }
  return holders;
}

}  // namespace

std::string tpu_access_problem() {
  const fs::path root = system_root();
  Paths usable = device_nodes(root);
  // Which node is which chip only libtpu knows, so a selection passes if there are enough.
  const auto needed = std::min<std::size_t>(usable.size(), find_tpus(root).visible.count);

  fs::path refused;
  std::erase_if(usable, [&](const fs::path& node) {
    if (may_open_device(node)) return false;
    refused = node;
    return true;
  });
  if (usable.size() < needed) {
    return fmt::format("there is no permission to open the TPU at {}. {}", refused.string(),
                       kPermissionAdvice);
  }
  const auto holders = holders_of(usable, root);
  if (usable.size() - holders.size() < needed) {
    const auto& [node, holder] = *holders.begin();
    return fmt::format("the TPU is busy: {} has {} open. {}", holder, node.string(), kBusyAdvice);
  }
  return {};
}

std::string explain_tpu_failure(std::string_view message) {
  std::string lower(message);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto mentions = [&](std::string_view words) { return lower.find(words) != std::string::npos; };
  if (mentions("permission denied") || mentions("not permitted")) {
    return fmt::format("there is no permission to open the TPU ({}). {}", message, kPermissionAdvice);
  }
  if (mentions("in use") || mentions("busy") || mentions("lockfile")) {
    return fmt::format("the TPU is busy with another process ({}). {}", message, kBusyAdvice);
  }
  return fmt::format(
      "the TPU did not start ({}). {}", message,
      device_nodes(system_root()).empty()
          ? "There is no /dev/accel* or /dev/vfio/* device: start the container with --privileged"
          : "See libtpu's log in /tmp/tpu_logs, and try `pip install --upgrade libtpu`");
}

void skip_metadata_without_tpu(std::list<ScopedEnvironment>& environment) {
  if (system_root() != "/" || find_tpus("/").installed == 0)
    environment.emplace_back("TPU_SKIP_MDS_QUERY", "1");
}

void add_libtpu_flags(const fs::path& plugin, std::list<ScopedEnvironment>& environment) {
  constexpr std::string_view kFlag = "xla_tpu_use_enhanced_launch_barrier";
  std::string flags = environment_variable("LIBTPU_INIT_ARGS").value_or("");
  if (flags.find(kFlag) == std::string::npos) {
    // libtpu ends the process at a flag that it does not know. One that it knows has its name in the file.
    std::error_code ignored;
    if (!fs::is_regular_file(plugin, ignored) ||
        MappedFile(plugin).text().find(kFlag) == std::string_view::npos)
      return;
    flags += fmt::format("{}--{}=true", flags.empty() ? "" : " ", kFlag);
  }
  environment.emplace_back("LIBTPU_INIT_ARGS", flags);
}

void describe_visible_chips(int chips, std::list<ScopedEnvironment>& environment) {
  if (!environment_variable("TPU_VISIBLE_CHIPS")) return;
  const std::string grid = chips <= 2 ? fmt::format("1,{},1", chips) : fmt::format("2,{},1", chips / 2);
  hold_default(environment, "TPU_CHIPS_PER_PROCESS_BOUNDS", grid);
  hold_default(environment, "TPU_PROCESS_BOUNDS", "1,1,1");
  // libtpu takes a grid of 2,2,1 to be the whole host, and would lock the other chips' user out.
  if (chips < find_tpus(system_root()).installed)
    hold_default(environment, "ALLOW_MULTIPLE_LIBTPU_LOAD", "1");
}

}  // namespace levin::devices
