#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "server/metrics.hpp"
#include "server/turns.hpp"
#include "server/work.hpp"

namespace levin::server {

/// A request's work, from its arrival to its outcome.
struct Ticket {
  Work work;
  std::function<bool()> is_abandoned;

  /// Is called on one of the model's threads, unless the ticket is abandoned first.
  std::function<void(std::shared_ptr<const Ticket>)> on_done;

  std::chrono::steady_clock::time_point arrived = std::chrono::steady_clock::now();
  std::vector<Output> outputs;  ///< One for each text, unless there is an error.
  std::exception_ptr error;
};

/// Shares the model's time among requests.
///
/// A batch is made of the texts that came while the last one ran, up to a budget of tokens that take about a
/// fifth of a second. A request that does not fit takes turns with the others.
///
/// One text may be past that budget by itself. Its request gets a thread, which runs beside the batches.
/// Those threads take turns among themselves, by text or by window.
class Batcher {
 public:
  /// The model reads at most `text_tokens` of a text, or with `SIZE_MAX` all of it in windows.
  Batcher(int batch_size, std::size_t text_tokens, Metrics& metrics);

  void add(std::shared_ptr<Ticket> ticket);

  /// What is waiting or being computed.
  struct Load {
    std::size_t requests = 0;
    std::size_t texts = 0;
    std::size_t bytes = 0;
  };
  Load load() const;

 private:
  /// The next texts of a ticket.
  struct Slice {
    std::shared_ptr<Ticket> ticket;
    std::size_t count = 0;
    std::size_t tokens = 0;
  };

  struct LongRequest {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void run_batches(const std::stop_token& stop);
  void run_long(const std::shared_ptr<Ticket>& ticket, const std::stop_token& stop);
  std::size_t tokens_in(const tasks::Text& text) const;
  Slice next_slice(const std::shared_ptr<Ticket>& ticket, std::size_t most_texts,
                   std::size_t most_tokens) const;
  std::vector<Slice> take_batch();
  std::chrono::steady_clock::duration measure(std::span<const Slice> batch,
                                              const std::function<void()>* pause);
  static void compute(std::span<const Slice> batch, const std::function<void()>* pause);
  void release(const Ticket& ticket);

  std::size_t batch_size_;
  std::size_t text_tokens_;
  std::atomic<std::size_t> budget_ = 1024;  // Tokens in a batch.
  Metrics& metrics_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::list<std::shared_ptr<Ticket>> queue_;
  Load load_;
  Turns turns_;
  std::list<LongRequest> long_requests_;  // Only `add` changes this list.
  std::jthread thread_;
};

}  // namespace levin::server
