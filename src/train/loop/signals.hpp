#pragma once

namespace levin::train {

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

}  // namespace levin::train
