#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <thread>
#include <vector>

/// Ending a process that hangs in a vendor's library, which nothing less can end.
namespace levin::devices {

/// Calls `look` several times a second, until the thread is destroyed. If that gives a message, it prints it,
/// and the process ends with status 1.
std::jthread start_watchdog(std::function<std::string(const std::stop_token&)> look);

/// The hosts of a pod that has no MPI. When its devices hang, only their common folder still joins them.
struct Pod {
  std::filesystem::path folder;  ///< Empty if they have none.
  std::vector<std::string> names;
  int own = 0;

  /// Leaves word that this host has been waiting, and gives the others time to do so. Returns the names of
  /// those that did not, or nothing if that cannot be told.
  std::string call_roll(std::chrono::seconds waited, const std::stop_token& stop) const;
};

}  // namespace levin::devices
