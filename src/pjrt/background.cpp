#include "pjrt/background.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "levin/error.hpp"

namespace levin::pjrt {
namespace {

using Compile = std::function<std::unique_ptr<graph::Executable>()>;

// Its mutex guards all that this file shares between threads.
struct Queue {
  std::mutex mutex;
  std::condition_variable changed;
  int running = 0;
  int awaited = 0;  // Jobs that are awaited, and not over.
};

// It is never destroyed, since its threads are not joined.
Queue& queue() {
  static auto& all = *new Queue;
  return all;
}

// A thread that starts jobs. A plugin's static objects must not go while it compiles, and it makes some of
// them as it goes. `exit` destroys this before any of them, which no `atexit` could promise.
struct Starter {
  Starter() = default;
  Starter(const Starter&) = delete;
  Starter& operator=(const Starter&) = delete;

  ~Starter() {
    std::unique_lock lock(queue().mutex);
    is_ending = true;
    queue().changed.notify_all();
    queue().changed.wait(lock, [&] { return threads == 0; });
  }

  int threads = 0;
  bool is_ending = false;
};

struct Job {
  bool is_awaited = false;
  bool is_dropped = false;
  bool is_over = false;
  std::unique_ptr<graph::Executable> executable;
  std::exception_ptr error;

  bool counts_as_awaited() const { return is_awaited && !is_dropped && !is_over; }

  // The caller holds the mutex.
  void raise(bool Job::*flag) {
    queue().awaited -= counts_as_awaited() ? 1 : 0;
    this->*flag = true;
    queue().awaited += counts_as_awaited() ? 1 : 0;
    queue().changed.notify_all();
  }
};

void work(Job& job, const Compile& compile, int most_at_once, const Starter& starter) {
  Queue& all = queue();
  std::unique_lock lock(all.mutex);
  const auto is_unwanted = [&] { return job.is_dropped || (starter.is_ending && !job.is_awaited); };
  const auto has_its_turn = [&] {
    return all.running < most_at_once && (job.is_awaited || (all.awaited == 0 && !job.error));
  };
  while (!job.is_over) {
    all.changed.wait(lock, [&] { return is_unwanted() || has_its_turn(); });
    if (is_unwanted()) {
      job.error = std::make_exception_ptr(Error("the thread that began this compile has ended"));
      return job.raise(&Job::is_over);
    }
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
    job.executable = std::move(executable);
    job.error = error;
    // Beside the steps, a GPU may lack the memory to try kernels in. So such a failure gets a second try.
    if (!error || was_awaited) job.raise(&Job::is_over);
    all.changed.notify_all();
  }
}

class Handle final : public graph::Compilation {
 public:
  explicit Handle(std::shared_ptr<Job> job) : job_(std::move(job)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  ~Handle() override {
    const std::scoped_lock lock(queue().mutex);
    job_->raise(&Job::is_dropped);
  }

  bool wait_for(std::chrono::milliseconds time) override {
    std::unique_lock lock(queue().mutex);
    job_->raise(&Job::is_awaited);
    return queue().changed.wait_for(lock, time, [&] { return job_->is_over; });
  }

  std::unique_ptr<graph::Executable> take() override {
    std::unique_lock lock(queue().mutex);
    job_->raise(&Job::is_awaited);
    queue().changed.wait(lock, [&] { return job_->is_over; });
    if (job_->error) std::rethrow_exception(job_->error);
    return std::move(job_->executable);
  }

 private:
  std::shared_ptr<Job> job_;
};

}  // namespace

std::unique_ptr<graph::Compilation> in_background(Compile compile, int most_at_once) {
  thread_local Starter of_this_thread;
  const auto job = std::make_shared<Job>();
  const std::scoped_lock starting(queue().mutex);
  std::thread([own = job, compile = std::move(compile), most_at_once, &starter = of_this_thread]() mutable {
    work(*own, compile, most_at_once, starter);
    own.reset();
    compile = nullptr;
    const std::scoped_lock lock(queue().mutex);
    --starter.threads;
    queue().changed.notify_all();
  }).detach();
  ++of_this_thread.threads;
  return std::make_unique<Handle>(job);
}

bool is_compiling() {
  const std::scoped_lock lock(queue().mutex);
  return queue().running > 0;
}

std::unique_ptr<graph::Compilation> at_hand(std::unique_ptr<graph::Executable> executable) {
  return std::make_unique<Handle>(
      std::make_shared<Job>(Job{.is_over = true, .executable = std::move(executable)}));
}

}  // namespace levin::pjrt
