#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace levin {

/// Threads that share out the tasks of one loop at a time, the caller among them.
///
/// A loop ends when its tasks are done, not when every thread has checked in as with an OpenMP barrier. So
/// a thread that the system has put aside holds nobody up, which matters on shared machines.
class ThreadPool {
 public:
  /// Gets a task's index, and that of the thread, which is below `size()` and serves to pick scratch space.
  using Task = std::function<void(std::int64_t index, int thread)>;

  /// Throws `Error` if the system does not start so many.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  /// Runs `task` for each index in [0, count), started in order, and waits for all. If some throw, the
  /// error of the lowest index is thrown on. Calls must not overlap or nest.
  void for_each(std::int64_t count, const Task& task);

 private:
  void stop();
  void serve(int thread);
  void run_tasks(int thread);

  const Task* task_ = nullptr;
  std::int64_t count_ = 0;
  alignas(64) std::atomic<std::int64_t> unclaimed_ = 0;
  alignas(64) std::atomic<std::int64_t> unfinished_ = 0;
  alignas(64) std::atomic<int> loops_started_ = 0;
  std::atomic<bool> stopping_ = false;

  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::int64_t error_index_ = 0;

  std::vector<std::jthread> workers_;
};

}  // namespace levin
