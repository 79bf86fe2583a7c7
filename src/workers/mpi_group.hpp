#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "levin/workers.hpp"
#include "workers/group.hpp"
#include "workers/mpi.hpp"

namespace levin::workers {

/// One run of a job's workers. It has a channel of its own, so a run that fails leaves the next one clear.
class MpiGroup final : public Group {
 public:
  using Wait = std::function<void()>;

  /// Runs `body` as one run, with null for a process that is alone. If it throws on any worker, this throws
  /// on all.
  static void together(const Workers* workers, const std::function<void(MpiGroup*)>& body);

  int rank() const override;
  int size() const override;
  std::vector<std::string> gather(const std::string& own, Patience patience) override;

  /// Returns at once. `data` is in use until the result has been called.
  Wait start(Collective collective, std::shared_ptr<void> data, std::int64_t count,
             Patience patience = Patience::limited);

  /// The workers that share this one's host, itself among them, and how many of those may use the same cores.
  const std::vector<int>& ranks_on_host() const { return ranks_on_host_; }
  int workers_on_cores() const { return workers_on_cores_; }

  const std::shared_ptr<Network>& network() const { return network_; }

 private:
  explicit MpiGroup(std::shared_ptr<Network> network);

  Wait submit(Patience patience, std::function<Mpi::Poll(Mpi&)> start);
  void open();
  void close();

  std::shared_ptr<Network> network_;
  std::int64_t run_;
  std::int64_t channel_ = 0;
  std::int64_t submitted_ = 0;
  bool another_failed_ = false;
  std::vector<int> ranks_on_host_;
  int workers_on_cores_ = 0;
};

}  // namespace levin::workers
