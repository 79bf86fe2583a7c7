#include "pjrt/background.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#include "core/machine.hpp"

namespace levin::pjrt {
namespace {

using Compile = std::function<std::unique_ptr<graph::Executable>()>;

struct Queue {
  std::mutex mutex;
  std::condition_variable changed;
  int threads = 0;
  int running = 0;
  bool is_closed = false;
  // A compile takes several cores at times, and gigabytes.
  int most_running = std::clamp(usable_cores() / 4, 1, 4);
};

// It is never destroyed, since its threads are not joined.
Queue& queue() {
  static auto& all = *new Queue;
  return all;
}

// The plugin's static objects must not go while it compiles.
void wait_at_exit() {
  Queue& all = queue();
  std::unique_lock lock(all.mutex);
  all.is_closed = true;
  all.changed.notify_all();
  all.changed.wait(lock, [&] { return all.threads == 0; });
}

// The queue's mutex guards it.
struct Job {
  bool is_awaited = false;
  bool is_dropped = false;
  bool is_over = false;
  std::unique_ptr<graph::Executable> executable;
  std::exception_ptr error;
};

void work(Job& job, const Compile& compile) {
  Queue& all = queue();
  std::unique_lock lock(all.mutex);
  const auto is_unwanted = [&] { return job.is_dropped || all.is_closed; };
  while (!job.is_over) {
    all.changed.wait(lock, [&] {
      return is_unwanted() || job.is_awaited || (!job.error && all.running < all.most_running);
    });
    if (is_unwanted()) return;
    const bool was_awaited = job.is_awaited;
    ++all.running;
    lock.unlock();
    std::unique_ptr<graph::Executable> executable;
    std::exception_ptr error;
    try {
      executable = compile();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    --all.running;
    // Beside the steps, a GPU may lack the memory to try kernels in. So such a failure gets a second try.
    job.is_over = !error || was_awaited;
    job.executable = std::move(executable);
    job.error = error;
    all.changed.notify_all();
  }
}

class Handle final : public graph::Compilation {
 public:
  explicit Handle(std::shared_ptr<Job> job) : job_(std::move(job)) {}
  ~Handle() override { raise(job_->is_dropped); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  bool wait_for(std::chrono::milliseconds time) override {
    auto lock = raise(job_->is_awaited);
    return queue().changed.wait_for(lock, time, [&] { return job_->is_over; });
  }

  std::unique_ptr<graph::Executable> take() override {
    auto lock = raise(job_->is_awaited);
    queue().changed.wait(lock, [&] { return job_->is_over; });
    if (job_->error) std::rethrow_exception(job_->error);
    return std::move(job_->executable);
  }

 private:
  static std::unique_lock<std::mutex> raise(bool& flag) {
    std::unique_lock lock(queue().mutex);
    flag = true;
    queue().changed.notify_all();
    return lock;
  }

  std::shared_ptr<Job> job_;
};

}  // namespace

std::unique_ptr<graph::Compilation> in_background(Compile compile) {
  static std::once_flag once;
  std::call_once(once, [] { std::atexit(wait_at_exit); });
  const auto job = std::make_shared<Job>();
  const std::scoped_lock starting(queue().mutex);
  std::thread([own = job, compile = std::move(compile)]() mutable {
    work(*own, compile);
    own.reset();
    compile = nullptr;
    const std::scoped_lock lock(queue().mutex);
    --queue().threads;
    queue().changed.notify_all();
  }).detach();
  ++queue().threads;
  return std::make_unique<Handle>(job);
}

std::unique_ptr<graph::Compilation> at_hand(std::unique_ptr<graph::Executable> executable) {
  return std::make_unique<Handle>(
      std::make_shared<Job>(Job{.is_over = true, .executable = std::move(executable)}));
}

}  // namespace levin::pjrt
