#include "workers/network.hpp"

#include <iostream>
#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "workers/find_mpi.hpp"
#include "workers/message.hpp"

namespace levin::workers {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();

enum Kind : std::uint8_t { kGivesUp, kLeaves, kAsks, kAnswers, kPuts };
enum Fault : std::uint8_t { kNoFault, kBadInput, kFailure };

Message with_error(Message message, const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
    return message.number(kNoFault).text("");
  } catch (const InputError& caught) {
    return message.number(kBadInput).text(caught.what());
  } catch (const std::exception& caught) {
    return message.number(kFailure).text(caught.what());
  } catch (...) {
    return message.number(kFailure).text("an exception of an unknown type");
  }
}

std::exception_ptr read_error(MessageReader& reader, int worker) {
  const std::int64_t fault = reader.number();
  const std::string text = fmt::format("worker {}: {}", worker, reader.text());
  if (fault == kNoFault) return nullptr;
  return fault == kBadInput ? std::make_exception_ptr(InputError(text))
                            : std::make_exception_ptr(Error(text));
}

}  // namespace

Network::Network(std::chrono::seconds timeout) {
  std::promise<void> started;
  std::future<void> ready = started.get_future();
  thread_ = std::jthread([this, timeout, started = std::move(started)]() mutable {
    std::unique_ptr<Mpi> mpi;
    try {
      mpi = start_mpi();
    } catch (...) {
      return started.set_exception(std::current_exception());
    }
    rank_ = mpi->rank();
    size_ = mpi->size();
    roll_call_.emplace(rank_, size_, timeout);
    started.set_value();
    serve(*mpi);
  });
  ready.get();
}

std::int64_t Network::next_run() {
  const std::scoped_lock lock(mutex_);
  if (leaving_) refuse("these workers have finished, and can do no further run");
  return ++runs_;
}

std::shared_future<void> Network::submit(Place place, Patience patience, Start start) {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  return tasks_.emplace_back(Task{place, patience, std::move(start)}).done.get_future();
}

void Network::wait(const std::shared_future<void>& done) {
  ++waiters_;
  changed_.notify_all();
  done.wait();
  --waiters_;
  done.get();
}

void Network::tell_all(const std::string& bytes) {
  const std::scoped_lock lock(mutex_);
  outbox_.push_back(bytes);
  changed_.notify_all();
}

void Network::give_up(Place place, const std::exception_ptr& error) {
  tell_all(with_error(Message().number(kGivesUp).number(place.run).number(place.index), error).bytes());
}

std::exception_ptr Network::leave(const std::exception_ptr& error) {
  if (!thread_.joinable()) return nullptr;
  tell_all(with_error(Message().number(kLeaves).number(next_run()), error).bytes());
  {
    const std::scoped_lock lock(mutex_);
    leaving_ = true;
    changed_.notify_all();
  }
  thread_.join();
  for (const auto& [worker, theirs] : departed_) {
    if (theirs) return theirs;
  }
  return nullptr;
}

void Network::put(const std::string& key, const std::string& value) {
  tell_all(Message().number(kPuts).text(key).text(value).bytes());
  const std::scoped_lock lock(mutex_);
  values_[key] = value;
  changed_.notify_all();
}

std::optional<std::string> Network::get(const std::string& key, std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return values_.contains(key) || leaving_; });
  return values_.contains(key) ? std::optional(values_.at(key)) : std::nullopt;
}

void Network::serve(Mpi& mpi) {
  for (Clock::time_point moved = Clock::now();;) {
    std::unique_lock lock(mutex_);
    const std::vector<std::string> letters = std::exchange(outbox_, {});
    Task* task = tasks_.empty() ? nullptr : &tasks_.front();
    const bool leaving = leaving_;
    lock.unlock();

    for (const std::string& bytes : letters) {
      for (int worker = 0; worker < size_; ++worker) {
        if (worker != rank_) mpi.send(worker, bytes);
      }
    }
    while (const auto letter = mpi.receive()) read(mpi, *letter, task != nullptr || leaving);
    if (task == nullptr && leaving && std::ssize(departed_) == size_ - 1) return;

    const bool is_new = task != nullptr && !task->poll;
    const bool is_over = task != nullptr && advance(mpi, *task);
    if (is_new || is_over) {
      moved = Clock::now();
      roll_call_->restart();
    }
    if (is_over) continue;
    watch(mpi, task);
    pause(task, Clock::now() - moved);
  }
}

// Returns whether the task has left the queue.
bool Network::advance(Mpi& mpi, Task& task) {
  for (const Absence& absence : absences_) {
    if (task.place < absence.first || task.place > absence.last) continue;
    task.done.set_exception(absence.error);
    const std::scoped_lock lock(mutex_);
    // MPI may yet touch the memory of a collective that it has begun.
    task.poll ? abandoned_.splice(abandoned_.end(), tasks_, tasks_.begin()) : tasks_.pop_front();
    return true;
  }
  if (!task.poll) task.poll = task.start(mpi);
  if (!task.poll()) return false;
  task.done.set_value();
  const std::scoped_lock lock(mutex_);
  tasks_.pop_front();
  return true;
}

void Network::read(Mpi& mpi, const Mpi::Letter& letter, bool is_waiting) {
  const int worker = letter.sender;
  MessageReader reader(letter.bytes);
  const std::int64_t kind = reader.number();
  if (kind == kGivesUp) {
    const Place first{reader.number(), reader.number()};
    absences_.push_back({first, {first.run, kEnd}, read_error(reader, worker)});
  } else if (kind == kLeaves) {
    const Place first{reader.number(), 0};
    const std::exception_ptr error = departed_[worker] = read_error(reader, worker);
    const std::string news = fmt::format("worker {} has left the job before this run", worker);
    absences_.push_back({first, {kEnd, kEnd}, error ? error : std::make_exception_ptr(Error(news))});
  } else if (kind == kAsks) {
    mpi.send(worker, Message().number(kAnswers).number(is_waiting ? 1 : 0).bytes());
  } else if (kind == kAnswers) {
    roll_call_->note(worker, reader.number() != 0 ? RollCall::Answer::waiting : RollCall::Answer::working);
  } else {
    const std::string key = reader.text();
    const std::scoped_lock lock(mutex_);
    values_[key] = reader.text();
    changed_.notify_all();
  }
}

void Network::watch(Mpi& mpi, const Task* task) {
  if (roll_call_->begins()) tell_all(Message().number(kAsks).bytes());
  const std::string verdict = roll_call_->verdict(task == nullptr ? 0 : static_cast<int>(task->patience));
  if (verdict.empty()) return;
  std::cerr << fmt::format(
      "levin: {}, so the job ends. The same command resumes it; `Workers::timeout` allows longer\n", verdict);
  mpi.abort();
}

// Polling takes time from the threads that compute. So it is eager only while one of them waits for it, and
// then only for as long as a wait among equals lasts.
void Network::pause(const Task* task, Clock::duration waited) {
  const bool is_awaited = task != nullptr && waiters_ > 0;
  if (is_awaited && waited < 20ms) return std::this_thread::yield();
  std::unique_lock lock(mutex_);
  if (!outbox_.empty() || (task == nullptr && !tasks_.empty())) return;
  changed_.wait_for(lock, task == nullptr || waited > 10s ? 10ms : is_awaited ? 50us : 500us);
}

}  // namespace levin::workers
