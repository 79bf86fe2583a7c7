#pragma once

#include <cstdint>
#include <optional>

#pragma GCC visibility push(default)

/// A child of `fork` has only the thread that called it, so a lock that another thread held stays locked
/// there. A program that forks while its other threads use a model gives each of those a `Pass`, and closes
/// the gate for the moment of the fork.
namespace levin::fork_gate {

/// The calling thread may take the library's locks until this is destroyed. Passes may nest.
class Pass {
 public:
  /// A `call` waits for a fork that is about to happen. A `helper` is a thread for which a call may be
  /// waiting, so it goes before that fork.
  enum class Kind : std::uint8_t { call, helper };

  explicit Pass(Kind kind = Kind::call);
  ~Pass();
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

 private:
  bool is_outermost_;
};

/// Gives up the calling thread's pass until this is destroyed. The thread must hold none of those locks.
class Pause {
 public:
  Pause();
  ~Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

 private:
  std::optional<Pass::Kind> paused_;
};

/// Waits until no thread has a pass, and gives out none until `open`.
void close();
void open();

/// In place of `open`, in the child.
void open_in_child();

}  // namespace levin::fork_gate

#pragma GCC visibility pop
