#pragma once

#include <chrono>

namespace levin {

/// `timeout` and some schedulers signal both a process and its group, so one request can arrive twice within
/// this time.
inline constexpr std::chrono::milliseconds kSignalEcho{20};

/// The status that a shell reports for a process that the signal has ended.
constexpr int exit_status_of(int signal) { return 128 + signal; }

/// Whether SIGHUP is ignored.
bool is_under_nohup();

/// Catches SIGINT, SIGTERM, SIGUSR1 and SIGHUP while it lives, and passes over SIGPIPE. The first is only
/// noted, and a second, other than SIGHUP, ends the process at once. Overlapping guards share the handlers,
/// and the last to go restores the earlier ones.
class SignalGuard {
 public:
  SignalGuard();
  ~SignalGuard();
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;

  /// The signal that came, or zero.
  int received() const;
};

}  // namespace levin
