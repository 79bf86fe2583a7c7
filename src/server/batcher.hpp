#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "server/metrics.hpp"
#include "server/work.hpp"

namespace levin::server {

/// A request's work, from its arrival to its outcome.
struct Ticket {
  Work work;
  std::function<bool()> is_abandoned;

  /// Is called on the model's thread, unless the ticket is abandoned first.
  std::function<void(std::shared_ptr<const Ticket>)> on_done;

  std::chrono::steady_clock::time_point arrived = std::chrono::steady_clock::now();
  std::vector<Output> outputs;  ///< One for each text, unless there is an error.
  std::exception_ptr error;
};

/// Runs the model on a thread of its own. A batch is made of the texts that came while the last one ran, or
/// just after. A request that does not fit takes turns with the others.
class Batcher {
 public:
  Batcher(int batch_size, Metrics& metrics);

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
  };

  void run(const std::stop_token& stop);
  std::vector<Slice> take_batch();
  void compute(std::span<const Slice> batch);
  void release(const Ticket& ticket);

  std::size_t batch_size_;
  Metrics& metrics_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::list<std::shared_ptr<Ticket>> queue_;
  Load load_;
  std::jthread thread_;
};

}  // namespace levin::server
