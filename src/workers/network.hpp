#pragma once

#include <atomic>
#include <chrono>
#include <compare>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "workers/group.hpp"
#include "workers/mpi.hpp"
#include "workers/roll_call.hpp"

namespace levin::workers {

/// Every worker numbers its runs, and the collectives within each, in the same way.
struct Place {
  std::int64_t run = 0;
  std::int64_t index = 0;

  auto operator<=>(const Place&) const = default;
};

/// The thread that owns MPI. It does collectives in their order while the caller computes, since MPI advances
/// them only when it is polled. It also tells the other workers of this one's failure, and fails the
/// collectives that another worker will never join.
class Network {
 public:
  using Start = std::function<Mpi::Poll(Mpi&)>;

  explicit Network(std::chrono::seconds timeout);

  int rank() const { return rank_; }
  int size() const { return size_; }

  std::int64_t next_run();

  /// `start` must own the memory that it hands to MPI: a collective that fails cannot be taken back.
  std::shared_future<void> submit(Place place, Patience patience, Start start);
  void wait(const std::shared_future<void>& done);

  /// This worker will join no collective of that run from `place` on.
  void give_up(Place place, const std::exception_ptr& error);

  /// The same for all runs to come. Waits for the others to leave, ends MPI, and gives one's error, if any.
  std::exception_ptr leave(const std::exception_ptr& error);

  /// What a worker puts, all can get. PJRT plugins find each other in this way.
  void put(const std::string& key, const std::string& value);
  std::optional<std::string> get(const std::string& key, std::chrono::milliseconds patience);

 private:
  struct Task {
    Place place;
    Patience patience;
    Start start;
    std::promise<void> done;
    Mpi::Poll poll;
  };

  /// Another worker joins no collective in [first, last].
  struct Absence {
    Place first;
    Place last;
    std::exception_ptr error;
  };

  void serve(Mpi& mpi);
  bool advance(Mpi& mpi, Task& task);
  void read(Mpi& mpi, const Mpi::Letter& letter, bool is_waiting);
  void watch(Mpi& mpi, const Task* task);
  void pause(const Task* task, std::chrono::steady_clock::duration waited);
  void tell_all(const std::string& bytes);

  int rank_ = 0;
  int size_ = 1;
  std::atomic<int> waiters_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::int64_t runs_ = 0;
  std::list<Task> tasks_;
  std::vector<std::string> outbox_;
  std::map<std::string, std::string> values_;
  bool leaving_ = false;

  // These are the thread's own until it ends.
  std::optional<RollCall> roll_call_;
  std::vector<Absence> absences_;
  std::map<int, std::exception_ptr> departed_;
  std::list<Task> abandoned_;

  std::jthread thread_;
};

}  // namespace levin::workers
