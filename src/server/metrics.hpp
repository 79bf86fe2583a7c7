#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace levin::server {

/// What `/metrics` gives, under text-embeddings-inference's names where it has them. Threads may share it.
class Metrics {
 public:
  using Seconds = std::chrono::duration<double>;

  Metrics();

  void count_request(std::size_t texts);
  void count_wait(Seconds time);
  void count_batch(std::size_t texts, Seconds time);
  void count_success(std::size_t texts, std::int64_t truncated, Seconds time);
  void count_failure(const std::string& cause);

  /// In Prometheus's text form.
  std::string text(std::size_t queued_texts) const;

 private:
  struct Histogram {
    /// The bounds double, from `least` on.
    Histogram(double least, int buckets) : least(least), counts(buckets + 1) {}
    void add(double value);
    std::string text(const std::string& name, const char* help) const;

    double least;
    std::vector<std::int64_t> counts;  ///< The last has no bound.
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, std::int64_t> requests_, successes_, failures_;
  std::int64_t truncated_ = 0;
  Histogram duration_, wait_, batch_duration_, batch_size_;
};

}  // namespace levin::server
