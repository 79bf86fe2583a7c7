#include "levin/workers.hpp"

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "workers/launcher.hpp"
#include "workers/network.hpp"

namespace levin {
namespace {

// The size of the job that a launcher started this process in, or 0.
int launched_size() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto value = environment_variable(name))
      return static_cast<int>(std::strtol(value->c_str(), nullptr, 10));
  }
  return 0;
}

}  // namespace

Workers::Workers(int argc, const char* const* argv, int count, std::chrono::seconds timeout)
    : timeout_(timeout) {
  if (count < 0) refuse("cannot start {} workers", count);
  const int launched = launched_size();
  if (count == 1 || (count == 0 && launched <= 1)) return;
  if (launched <= 1) std::exit(workers::launch(count, std::span(argv, argc).subspan(argc > 0 ? 1 : 0)));
  if (count != 0 && count != launched) {
    refuse("{} workers were asked for, in a job that was started with {}; leave out `Workers::count`", count,
           launched);
  }
  workers::watch_over_launched_worker();
  network_ = std::make_shared<workers::Network>(timeout);
  if (size() == launched) return;
  network_->leave(nullptr);
  refuse("{} processes were started, but MPI joined only {}; under Slurm, use srun --mpi=pmix", launched,
         size());
}

Workers::~Workers() {
  try {
    finish();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the worker that failed reports its own error
  }
}

int Workers::rank() const { return network_ ? network_->rank() : 0; }
int Workers::size() const { return network_ ? network_->size() : 1; }

void Workers::finish(const std::exception_ptr& error) {
  std::exception_ptr others;
  if (network_) {
    // Once a worker has exited with a status, `mpirun` kills the rest.
    std::cout.flush();
    std::fflush(nullptr);
    others = network_->leave(error);
  }
  if (error || others) std::rethrow_exception(error ? error : others);
}

}  // namespace levin
