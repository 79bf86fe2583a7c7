#include "core/thread_pool.hpp"

#include <chrono>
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

}  // namespace

ThreadPool::ThreadPool(int threads) {
  workers_.reserve(std::max(threads - 1, 0));
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error&) {
    stop();
    fail(
        "the system started only {} of {} threads; ask for fewer (`threads`), or raise its limit on "
        "processes",
        size(), threads);
  }
}

ThreadPool::~ThreadPool() { stop(); }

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
