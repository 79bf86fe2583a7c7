#include "server/batcher.hpp"

#include <algorithm>

namespace levin::server {
namespace {

using Clock = std::chrono::steady_clock;

std::size_t bytes_in(const tasks::Text& text) {
  return text.first.size() + (text.second ? text.second->size() : 0);
}

std::size_t bytes_in(const Work& work) {
  std::size_t bytes = 0;
  for (const tasks::Text& text : work.texts) bytes += bytes_in(text);
  return bytes;
}

bool is_done(const Ticket& ticket) {
  return ticket.error || ticket.outputs.size() == ticket.work.texts.size();
}

}  // namespace

Batcher::Batcher(int batch_size, std::size_t text_tokens, Metrics& metrics)
    : batch_size_(batch_size),
      text_tokens_(text_tokens),
      metrics_(metrics),
      thread_([this](const std::stop_token& stop) { run_batches(stop); }) {}

// An estimate of a text's cost. What is cut off must still be tokenized, which is far quicker.
std::size_t Batcher::tokens_in(const tasks::Text& text) const {
  const std::size_t bytes = bytes_in(text);
  return std::min(2 + bytes / 4, text_tokens_) + bytes / 500;
}

void Batcher::add(std::shared_ptr<Ticket> ticket) {
  const bool is_long = std::ranges::any_of(
      ticket->work.texts, [&](const tasks::Text& text) { return tokens_in(text) > budget_; });
  long_requests_.remove_if([](const LongRequest& request) { return request.is_done.load(); });
  const std::scoped_lock lock(mutex_);
  if (is_long) {
    LongRequest& request = long_requests_.emplace_back();
    request.thread = std::jthread([this, ticket, &request](const std::stop_token& stop) {
      run_long(ticket, stop);
      request.is_done = true;
    });
  }
  ++load_.requests;
  load_.texts += ticket->work.texts.size();
  load_.bytes += bytes_in(ticket->work);
  if (is_long) return;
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

void Batcher::run_batches(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const std::vector<Slice> batch = take_batch();
    if (batch.empty()) continue;
    lock.unlock();
    const Clock::duration taken = measure(batch, nullptr);
    lock.lock();
    const std::size_t requests = load_.requests;
    for (const auto& [ticket, count, tokens] : batch) {
      if (!is_done(*ticket)) {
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

void Batcher::run_long(const std::shared_ptr<Ticket>& ticket, const std::stop_token& stop) {
  const auto is_unwanted = [&] { return stop.stop_requested() || ticket->is_abandoned(); };
  {
    Turns::Place place(turns_);
    const std::function<void()> pause = [&] {
      if (!place.await_next(is_unwanted)) throw Interrupted();
    };
    while (!is_done(*ticket) && place.await_next(is_unwanted)) {
      const Slice slice = next_slice(ticket, batch_size_, budget_);
      measure({&slice, 1}, &pause);
    }
  }
  const std::scoped_lock lock(mutex_);
  release(*ticket);
  if (!is_unwanted()) ticket->on_done(ticket);
}

// It has one text in any case.
Batcher::Slice Batcher::next_slice(const std::shared_ptr<Ticket>& ticket, std::size_t most_texts,
                                   std::size_t most_tokens) const {
  Slice slice{ticket};
  for (const tasks::Text& text : std::span(ticket->work.texts).subspan(ticket->outputs.size())) {
    const std::size_t tokens = slice.tokens + tokens_in(text);
    if (slice.count == most_texts || (slice.count > 0 && tokens > most_tokens)) break;
    ++slice.count;
    slice.tokens = tokens;
  }
  return slice;
}

std::vector<Batcher::Slice> Batcher::take_batch() {
  std::vector<Slice> batch;
  std::size_t texts_left = batch_size_;
  std::size_t tokens_left = budget_;
  std::erase_if(queue_, [&](const std::shared_ptr<Ticket>& ticket) {
    if (ticket->is_abandoned()) {
      release(*ticket);
      return true;
    }
    if (texts_left == 0 || (!batch.empty() && ticket->work.call != batch.front().ticket->work.call))
      return false;
    const Slice slice = next_slice(ticket, texts_left, tokens_left);
    if (!batch.empty() && slice.tokens > tokens_left) return false;
    batch.push_back(slice);
    texts_left -= slice.count;
    tokens_left -= std::min(slice.tokens, tokens_left);
    return true;
  });
  return batch;
}

// Computes a batch, and lets the budget follow the model's speed.
Clock::duration Batcher::measure(std::span<const Slice> batch, const std::function<void()>* pause) {
  constexpr std::chrono::duration<double> kBatchTime(0.2);
  constexpr double kLeastBudget = 256;
  const Clock::time_point started = Clock::now();
  std::size_t texts = 0;
  double tokens = 0;
  for (const Slice& slice : batch) {
    if (slice.ticket->outputs.empty()) metrics_.count_wait(started - slice.ticket->arrived);
    texts += slice.count;
    tokens += static_cast<double>(slice.tokens);
  }
  compute(batch, pause);
  const Clock::duration taken = Clock::now() - started;
  metrics_.count_batch(texts, taken);

  // The time of a fault says nothing, nor does one that holds other requests' turns. A small batch is slower
  // for each token than a large one, so only a batch that took too long lowers the budget.
  const bool took_turns = pause != nullptr && text_tokens_ == SIZE_MAX;
  if (took_turns || batch.front().ticket->error) return taken;
  const auto fitting = static_cast<std::size_t>(std::max(kLeastBudget, tokens * (kBatchTime / taken)));
  if (fitting > budget_ || taken > kBatchTime) budget_ = fitting;
  return taken;
}

void Batcher::compute(std::span<const Slice> batch, const std::function<void()>* pause) {
  std::vector<Output> outputs;
  try {
    std::vector<tasks::Text> texts;
    for (const auto& [ticket, count, tokens] : batch) {
      const auto next = std::span(ticket->work.texts).subspan(ticket->outputs.size(), count);
      texts.insert(texts.end(), next.begin(), next.end());
    }
    outputs = batch.front().ticket->work.compute(texts, pause);
  } catch (...) {
    // One request's fault must not become its neighbours'.
    if (batch.size() == 1) {
      batch.front().ticket->error = std::current_exception();
    } else {
      for (const Slice& slice : batch) compute({&slice, 1}, pause);
    }
    return;
  }
  auto next = outputs.begin();
  for (const auto& [ticket, count, tokens] : batch) {
    std::move(next, next + count, std::back_inserter(ticket->outputs));
    next += count;
  }
}

}  // namespace levin::server
