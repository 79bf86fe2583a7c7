#include "server/batcher.hpp"

#include <algorithm>

namespace levin::server {
namespace {

using Clock = std::chrono::steady_clock;

std::size_t bytes_in(const Work& work) {
  std::size_t bytes = 0;
  for (const auto& [first, second] : work.texts) bytes += first.size() + (second ? second->size() : 0);
  return bytes;
}

}  // namespace

Batcher::Batcher(int batch_size, Metrics& metrics)
    : batch_size_(batch_size),
      metrics_(metrics),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Batcher::add(std::shared_ptr<Ticket> ticket) {
  const std::scoped_lock lock(mutex_);
  ++load_.requests;
  load_.texts += ticket->work.texts.size();
  load_.bytes += bytes_in(ticket->work);
  queue_.push_back(std::move(ticket));
  arrived_.notify_one();
}

Batcher::Load Batcher::load() const {
  const std::scoped_lock lock(mutex_);
  return load_;
}

void Batcher::release(const Ticket& ticket) {
  --load_.requests;
  load_.texts -= ticket.work.texts.size();
  load_.bytes -= bytes_in(ticket.work);
}

void Batcher::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const std::vector<Slice> batch = take_batch();
    if (batch.empty()) continue;
    lock.unlock();
    const Clock::time_point started = Clock::now();
    std::size_t texts = 0;
    for (const auto& [ticket, count] : batch) {
      if (ticket->outputs.empty()) metrics_.count_wait(started - ticket->arrived);
      texts += count;
    }
    compute(batch);
    const Clock::duration taken = Clock::now() - started;
    metrics_.count_batch(texts, taken);
    lock.lock();
    const std::size_t requests = load_.requests;
    for (const auto& [ticket, count] : batch) {
      if (!ticket->error && ticket->outputs.size() < ticket->work.texts.size()) {
        queue_.push_back(ticket);
      } else {
        release(*ticket);
        ticket->on_done(ticket);
      }
    }
    // Clients tend to ask again at once, and would stay split into two batches of half the size. Waiting for
    // them pays only if they are many, and a request costs much more than its exchange.
    if (2 * batch.size() >= load_.requests && taken > batch.size() * std::chrono::milliseconds(1))
      arrived_.wait_for(lock, stop, std::min<Clock::duration>(taken / 10, std::chrono::milliseconds(10)),
                        [&] { return load_.requests >= requests || load_.texts >= batch_size_; });
  }
}

std::vector<Batcher::Slice> Batcher::take_batch() {
  std::vector<Slice> batch;
  std::size_t room = batch_size_;
  std::erase_if(queue_, [&](const std::shared_ptr<Ticket>& ticket) {
    if (ticket->is_abandoned()) {
      release(*ticket);
      return true;
    }
    if (room == 0 || (!batch.empty() && ticket->work.call != batch.front().ticket->work.call)) return false;
    batch.push_back({ticket, std::min(room, ticket->work.texts.size() - ticket->outputs.size())});
    room -= batch.back().count;
    return true;
  });
  return batch;
}

void Batcher::compute(std::span<const Slice> batch) {
  std::vector<Output> outputs;
  try {
    std::vector<tasks::Text> texts;
    for (const auto& [ticket, count] : batch) {
      const auto next = std::span(ticket->work.texts).subspan(ticket->outputs.size(), count);
      texts.insert(texts.end(), next.begin(), next.end());
    }
    outputs = batch.front().ticket->work.compute(texts);
  } catch (...) {
    // One request's fault must not become its neighbours'.
    if (batch.size() == 1) {
      batch.front().ticket->error = std::current_exception();
    } else {
      for (const Slice& slice : batch) compute({&slice, 1});
    }
    return;
  }
  auto next = outputs.begin();
  for (const auto& [ticket, count] : batch) {
    std::move(next, next + count, std::back_inserter(ticket->outputs));
    next += count;
  }
}

}  // namespace levin::server
