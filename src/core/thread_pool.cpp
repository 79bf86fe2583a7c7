#include "core/thread_pool.hpp"

#include <pthread.h>

#include <chrono>
#include <memory>
#include <set>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace levin {
namespace {

// The kernels of a step follow each other faster than a sleeping thread wakes, so poll first.
template <class T>
void wait_for_change(const std::atomic<T>& value, T seen) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(500);
  while (value.load() == seen) {
    if (Clock::now() > deadline) return value.wait(seen);
    std::this_thread::yield();
  }
}

using Workers = std::vector<std::jthread>;

/// The threads of all pools. A child of `fork` has none of them, and must neither join nor detach them.
class AllWorkers {
 public:
  static void add(Workers& workers) {
    const std::scoped_lock lock(all().mutex_);
    all().pools_.insert(&workers);
  }

  static void remove(Workers& workers) {
    const std::scoped_lock lock(all().mutex_);
    all().pools_.erase(&workers);
  }

 private:
  AllWorkers() {
    pthread_atfork([] { all().mutex_.lock(); }, [] { all().mutex_.unlock(); }, forget_threads);
  }

  // It is never destroyed, since a pool may outlive it otherwise.
  static AllWorkers& all() {
    static auto* const only = new AllWorkers;
    return *only;
  }

  static void forget_threads() {
    for (Workers* workers : all().pools_) {
      for (std::jthread& worker : *workers) std::construct_at(&worker);
    }
    all().mutex_.unlock();
  }

  std::mutex mutex_;
  std::set<Workers*> pools_;
};

// Starts those that do not run. The caller is thread 0.
void start(Workers& workers, const std::function<void(int thread)>& serve) {
  for (int thread = 1; std::jthread & worker : workers) {
    try {
      if (!worker.joinable()) worker = std::jthread(serve, thread);
    } catch (const std::system_error&) {
      fail(
          "the system started only {} of {} threads; ask for fewer (`threads`), or raise its limit on "
          "processes",
          thread, workers.size() + 1);
    }
    ++thread;
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) : workers_(std::max(threads - 1, 0)) {
  try {
    start(workers_, [this](int thread) { serve(thread); });
    AllWorkers::add(workers_);
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() {
  AllWorkers::remove(workers_);
  stop();
}

void ThreadPool::stop() {
  stopping_ = true;
  ++loops_started_;
  loops_started_.notify_all();
}

void ThreadPool::for_each(std::int64_t count, const Task& task) {
  if (count <= 1 || workers_.empty()) {
    for (std::int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  if (!workers_.back().joinable()) start(workers_, [this](int thread) { serve(thread); });  // After a fork.
  task_ = &task;
  count_ = count;
  unfinished_ = count;
  unclaimed_ = count;
  ++loops_started_;
  loops_started_.notify_all();
  run_tasks(0);
  for (std::int64_t left = unfinished_; left != 0; left = unfinished_) wait_for_change(unfinished_, left);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::serve(int thread) {
  for (int seen = loops_started_; !stopping_; seen = loops_started_) {
    run_tasks(thread);
    wait_for_change(loops_started_, seen);
  }
}

// A late thread may claim from the next loop. That is sound: a claim keeps its loop open, and the loop's
// task and count are read only after the claim.
void ThreadPool::run_tasks(int thread) {
  for (std::int64_t left = unclaimed_--; left > 0; left = unclaimed_--) {
    const std::int64_t index = count_ - left;
    try {
      (*task_)(index, thread);
    } catch (...) {
      const std::scoped_lock lock(error_mutex_);
      if (!error_ || index < error_index_) {
        error_ = std::current_exception();
        error_index_ = index;
      }
    }
    if (--unfinished_ == 0) unfinished_.notify_all();
  }
}

}  // namespace levin
