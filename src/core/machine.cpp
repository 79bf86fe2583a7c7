#include "core/machine.hpp"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/numbers.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

// The numbers that a file starts with. "max", which means no limit, gives none.
std::vector<std::int64_t> leading_numbers(const fs::path& path) {
  std::ifstream file(path);
  std::vector<std::int64_t> numbers;
  for (std::int64_t number = 0; file >> number;) numbers.push_back(number);
  return numbers;
}

std::optional<std::int64_t> first_number(const fs::path& path) {
  const auto numbers = leading_numbers(path);
  return numbers.empty() ? std::nullopt : std::optional(numbers.front());
}

std::optional<std::int64_t> named_number(const fs::path& path, std::string_view name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string key;
    std::int64_t number = 0;
    if (fields >> key >> number && key == name) return number;
  }
  return std::nullopt;
}

// The folders whose limits bind this process: its control group and all above it, in both versions.
std::vector<fs::path> control_groups(const std::string& controller) {
  const fs::path mount = system_root() / "sys/fs/cgroup";
  std::vector<fs::path> groups{mount, mount / controller};
  std::ifstream membership(system_root() / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(membership, id, ':') &&
                                           std::getline(membership, controllers, ':') &&
                                           std::getline(membership, group);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    fs::path folder = unified ? mount : mount / controller;
    for (const auto& part : fs::path(group).relative_path()) groups.push_back(folder /= part);
  }
  return groups;
}

std::optional<std::int64_t> core_quota(const fs::path& group) {
  auto quota_and_period = leading_numbers(group / "cpu.max");
  if (quota_and_period.size() != 2) {
    quota_and_period = {first_number(group / "cpu.cfs_quota_us").value_or(0),
                        first_number(group / "cpu.cfs_period_us").value_or(0)};
  }
  if (quota_and_period[0] <= 0 || quota_and_period[1] <= 0) return std::nullopt;
  return divide_up(quota_and_period[0], quota_and_period[1]);
}

// Cached files count as used, but the kernel gives them up on demand.
std::optional<std::int64_t> memory_headroom(const fs::path& group) {
  const bool unified = is_present(group / "memory.max");
  const auto limit = first_number(group / (unified ? "memory.max" : "memory.limit_in_bytes"));
  if (!limit) return std::nullopt;
  std::int64_t used =
      first_number(group / (unified ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
  for (const std::string cache : {"active_file", "inactive_file"}) {
    used -= named_number(group / "memory.stat", unified ? cache : "total_" + cache).value_or(0);
  }
  return std::max<std::int64_t>(0, *limit - std::max<std::int64_t>(0, used));
}

}  // namespace

fs::path system_root() {
  const std::string root = environment_variable("LEVIN_SYSROOT").value_or("");
  return root.empty() ? "/" : root;
}

int usable_cores() {
  cpu_set_t allowed;
  std::int64_t cores = std::max(1U, std::thread::hardware_concurrency());
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  for (const auto& group : control_groups("cpu")) cores = std::min(cores, core_quota(group).value_or(cores));
  return static_cast<int>(cores);
}

std::string affinity_mask() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  return {reinterpret_cast<const char*>(&allowed), sizeof allowed};
}

std::int64_t available_memory() {
  const auto kibibytes = named_number(system_root() / "proc/meminfo", "MemAvailable:");
  std::int64_t bytes = kibibytes ? *kibibytes * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const auto& group : control_groups("memory")) {
    bytes = std::min(bytes, memory_headroom(group).value_or(bytes));
  }
  return bytes;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

int process_id() { return getpid(); }

std::string processor_features() {
  std::ifstream info("/proc/cpuinfo");
  std::string line;
  while (std::getline(info, line) && !line.starts_with("flags") && !line.starts_with("Features")) continue;
  return line;
}

#ifdef __aarch64__
bool has_arm_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

}  // namespace levin
