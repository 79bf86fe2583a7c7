#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "levin/error.hpp"

namespace levin::train {

/// Computes `make(first)`, ..., `make(end - 1)` on a thread, a little ahead of their use.
template <class T>
class Prefetch {
 public:
  Prefetch(std::int64_t first, std::int64_t end, std::function<T(std::int64_t)> make)
      : make_(std::move(make)) {
    try {
      thread_ = std::jthread([=, this](const std::stop_token& stop) { produce(first, end, stop); });
    } catch (const std::system_error&) {
      throw Error(
          "the system started no thread to prepare batches on; ask for fewer threads (`threads`), or raise "
          "its "
          "limit on processes");
    }
  }

  /// Waits for the next item. If making it threw, so does this: an error comes at its own place in the order.
  T next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !queue_.empty(); });
    std::future<T> item = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    changed_.notify_all();
    return item.get();
  }

 private:
  static constexpr std::size_t kAhead = 2;

  void produce(std::int64_t first, std::int64_t end, const std::stop_token& stop) {
    for (std::int64_t index = first; index < end; ++index) {
      std::packaged_task<T()> task([&] { return make_(index); });
      {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, stop, [&] { return queue_.size() < kAhead; });
        if (stop.stop_requested()) return;
        queue_.push_back(task.get_future());
      }
      changed_.notify_all();
      task();
    }
  }

  std::function<T(std::int64_t)> make_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::future<T>> queue_;
  std::jthread thread_;  // Last, so that it stops before what it uses goes.
};

}  // namespace levin::train
