#include "workers/mpi_group.hpp"

#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/numbers.hpp"
#include "workers/message.hpp"
#include "workers/network.hpp"

namespace levin::workers {
namespace {

constexpr std::int64_t kFirstRoundBytes = 256;

}  // namespace

MpiGroup::MpiGroup(std::shared_ptr<Network> network)
    : network_(std::move(network)), run_(network_->next_run()) {}

void MpiGroup::together(const Workers* workers, const std::function<void(MpiGroup*)>& body) {
  if (workers == nullptr || workers->size() == 1) return body(nullptr);
  MpiGroup group(workers->network_);
  try {
    group.open();
    body(&group);
    group.close();
  } catch (...) {
    if (!group.another_failed_)
      group.network_->give_up({group.run_, group.submitted_}, std::current_exception());
    throw;
  }
}

int MpiGroup::rank() const { return network_->rank(); }
int MpiGroup::size() const { return network_->size(); }

// Workers may come to a run at very different times, as when one of them tokenizes for all.
void MpiGroup::open() {
  const std::string host = host_name();
  const std::string cores = affinity_mask();
  const std::vector<std::string> all = gather(Message().text(host).text(cores).bytes(), Patience::generous);
  for (int worker = 0; worker < size(); ++worker) {
    MessageReader other(all[worker]);
    if (other.text() != host) continue;
    ranks_on_host_.push_back(worker);
    if (other.text() == cores) ++workers_on_cores_;
  }
  submit(Patience::limited, [run = run_](Mpi& mpi) { return mpi.open_channel(run); })();
  channel_ = run_;
}

void MpiGroup::close() {
  gather({}, Patience::generous);
  submit(Patience::limited, [run = run_](Mpi& mpi) -> Mpi::Poll {
    mpi.close_channel(run);
    return [] { return true; };
  })();
}

MpiGroup::Wait MpiGroup::submit(Patience patience, Network::Start start) {
  return [this, done = network_->submit({run_, submitted_++}, patience, std::move(start))] {
    try {
      network_->wait(done);
    } catch (...) {
      another_failed_ = true;
      throw;
    }
  };
}

MpiGroup::Wait MpiGroup::start(Collective collective, std::shared_ptr<void> data, std::int64_t count,
                               Patience patience) {
  if (count > std::numeric_limits<int>::max()) refuse("MPI cannot exchange {} values at once", count);
  return submit(patience, [collective, data = std::move(data), count, channel = channel_](Mpi& mpi) {
    return mpi.start(channel, collective, data.get(), static_cast<int>(count));
  });
}

std::vector<std::string> MpiGroup::gather(const std::string& own, Patience patience) {
  const auto exchange = [&](std::string_view part, std::int64_t length) {
    const std::int64_t words = divide_up(length, 4);
    const auto all = std::make_shared<std::string>(4 * words * size(), '\0');
    std::ranges::copy(part, all->begin() + 4 * words * rank());
    start(Collective::all_gather, {all, all->data()}, words, patience)();
    std::vector<std::string> parts(size());
    for (int worker = 0; worker < size(); ++worker) parts[worker] = all->substr(4 * words * worker, length);
    return parts;
  };
  return gather_in_two_rounds(own, kFirstRoundBytes, exchange);
}

}  // namespace levin::workers
