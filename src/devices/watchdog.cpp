#include "devices/watchdog.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <mutex>

#include "core/files.hpp"
#include "devices/listing.hpp"
#include "levin/error.hpp"

namespace levin::devices {
namespace {

// Returns false if it was stopped.
bool sleep_for(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

std::jthread start_watchdog(std::function<std::string(const std::stop_token&)> look) {
  return std::jthread([look = std::move(look)](const std::stop_token& stop) {
    while (sleep_for(std::chrono::milliseconds(200), stop)) {
      const std::string message = look(stop);
      if (message.empty() || stop.stop_requested()) continue;
      std::cerr << "levin: " + message + '\n';
      std::_Exit(1);  // `exit` would wait for the loader's lock, which the hanging plugin may hold.
    }
  });
}

std::string Pod::call_roll(std::chrono::seconds waited, const std::stop_token& stop) const try {
  // A mounted bucket takes some seconds to show a file to all.
  constexpr std::chrono::seconds kLeastGrace{3};
  constexpr std::chrono::seconds kMostGrace{30};
  if (folder.empty() || names.size() < 2) return {};
  const auto file_of = [&](int host) { return folder / ".roll-call" / std::to_string(host); };
  const std::time_t now = std::time(nullptr);
  make_folder(file_of(own).parent_path());
  write_file(file_of(own), std::to_string(now) + '\n');
  sleep_for(std::clamp(waited, kLeastGrace, kMostGrace), stop);
  std::string missing;
  for (int host = 0; host < std::ssize(names); ++host) {
    // Word from before this wait is of an earlier one.
    if (std::strtoll(first_line(file_of(host)).c_str(), nullptr, 10) >= now - waited.count()) continue;
    missing += (missing.empty() ? "" : ", ") + names[host];
  }
  return missing;
} catch (const Error&) {
  return {};
}

}  // namespace levin::devices
