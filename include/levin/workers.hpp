#pragma once

#include <chrono>
#include <exception>
#include <memory>

namespace levin::workers {
class Network;
class MpiGroup;
}  // namespace levin::workers

#pragma GCC visibility push(default)

namespace levin {

/// The processes that train together, over MPI. Make one first in `main`, before any thread, and hand it to
/// each `Trainer`. Every worker must then make the same calls of `Trainer`, in the same order.
class Workers {
 public:
  /// Under `mpirun` or `srun`, this joins the job. Elsewhere, a `count` above 1 runs the program again as so
  /// many local workers, and **never returns**: this process relays signals to them, and exits with their
  /// status. A `count` of 1 always leaves the process alone, and loads no MPI.
  ///
  /// If `timeout` is above zero, a worker that keeps the others waiting for that long ends the whole job,
  /// with a message on standard error and status 1. At a run's start and end, it has six times as long.
  Workers(int argc, const char* const* argv, int count = 0, std::chrono::seconds timeout = {});

  /// Does what `finish` does, and drops its errors.
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  /// Worker 0 leads: it alone writes a run's files.
  int rank() const;
  int size() const;

  /// It also holds for the hosts of a TPU pod that have no MPI.
  std::chrono::seconds timeout() const { return timeout_; }

  /// Leaves the job, and waits until all have. Then throws `error`, or else one that another worker gave.
  void finish(const std::exception_ptr& error = nullptr);

 private:
  friend class workers::MpiGroup;

  std::chrono::seconds timeout_;
  std::shared_ptr<workers::Network> network_;  // Null for a process that is alone.
};

}  // namespace levin

#pragma GCC visibility pop
