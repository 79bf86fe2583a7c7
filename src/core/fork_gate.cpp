#include "levin/fork_gate.hpp"

#include <condition_variable>
#include <memory>
#include <mutex>

namespace levin::fork_gate {
namespace {

struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  int passes = 0;
  int forks = 0;  // Those that wait, and the one under way.
  bool is_closed = false;
};

// It is never destroyed, since a daemon thread may come to it while the process ends.
Gate& gate() {
  static Gate* const only = new Gate;
  return *only;
}

thread_local std::optional<Pass::Kind> own_pass;

void take_pass(Pass::Kind kind) {
  std::unique_lock lock(gate().mutex);
  gate().changed.wait(lock, [&] { return kind == Pass::Kind::call ? gate().forks == 0 : !gate().is_closed; });
  ++gate().passes;
  own_pass = kind;
}

void return_pass() {
  const std::scoped_lock lock(gate().mutex);
  own_pass.reset();
  if (--gate().passes == 0) gate().changed.notify_all();
}

}  // namespace

Pass::Pass(Kind kind) : is_outermost_(!own_pass) {
  if (is_outermost_) take_pass(kind);
}

Pass::~Pass() {
  if (is_outermost_) return_pass();
}

Pause::Pause() : paused_(own_pass) {
  if (paused_) return_pass();
}

Pause::~Pause() {
  if (paused_) take_pass(*paused_);
}

void close() {
  std::unique_lock lock(gate().mutex);
  ++gate().forks;
  gate().changed.wait(lock, [] { return gate().passes == 0 && !gate().is_closed; });
  gate().is_closed = true;
}

void open() {
  const std::scoped_lock lock(gate().mutex);
  --gate().forks;
  gate().is_closed = false;
  gate().changed.notify_all();
}

// The old gate may be locked or waited on by threads that the child lacks, so it is not even destroyed.
void open_in_child() { std::construct_at(&gate()); }

}  // namespace levin::fork_gate
