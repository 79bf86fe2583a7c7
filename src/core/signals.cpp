#include "core/signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <mutex>

namespace levin {
namespace {

constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP, SIGPIPE};

// Handlers belong to the process, so their state does too.
struct Handlers {
  std::mutex mutex;
  int holders = 0;
  std::array<struct sigaction, kSignals.size()> earlier{};
  std::atomic<int> received = 0;
  std::atomic<std::int64_t> received_at = 0;
  // A launcher relays as SIGUSR1 what a scheduler may have sent to the workers too, so that counts apart.
  std::atomic<std::int64_t> relayed_at = 0;
};
constinit Handlers handlers;

void on_signal(int signal) {
  // A log that has lost its reader must not cost the run.
  if (signal == SIGPIPE) return;
  // A terminal that closes sends this through the shell and again by itself, and nobody is there to insist.
  if (signal == SIGHUP) {
    int none = 0;
    handlers.received.compare_exchange_strong(none, signal);
    return;
  }
  const std::int64_t now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  std::atomic<std::int64_t>& first_at = signal == SIGUSR1 ? handlers.relayed_at : handlers.received_at;
  std::int64_t first = 0;
  if (first_at.compare_exchange_strong(first, now)) {
    handlers.received = signal;
  } else if (now - first > kSignalEcho.count()) {
    _exit(exit_status_of(signal));
  }
}

}  // namespace

bool is_under_nohup() {
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  return hangup.sa_handler == SIG_IGN;
}

SignalGuard::SignalGuard() {
  const std::scoped_lock lock(handlers.mutex);
  if (handlers.holders++ > 0) return;
  handlers.received = 0;
  handlers.received_at = 0;
  handlers.relayed_at = 0;
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &handlers.earlier[i]);
    if (kSignals[i] != SIGHUP || !is_under_nohup()) sigaction(kSignals[i], &action, nullptr);
  }
}

SignalGuard::~SignalGuard() {
  const std::scoped_lock lock(handlers.mutex);
  if (--handlers.holders > 0) return;
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &handlers.earlier[i], nullptr);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it has a meaning only while a guard lives.
int SignalGuard::received() const { return handlers.received; }

}  // namespace levin
