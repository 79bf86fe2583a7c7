#include "server/metrics.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

namespace levin::server {
namespace {

std::string heading(const std::string& name, const char* type, const char* help) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

std::string single(const std::string& name, const char* type, const char* help, std::int64_t value) {
  return heading(name, type, help) + fmt::format("{} {}\n", name, value);
}

std::string counters(const std::string& name, const char* help, const char* label,
                     const std::map<std::string, std::int64_t>& counts) {
  std::string text = heading(name, "counter", help);
  for (const auto& [value, count] : counts)
    text += fmt::format("{}{{{}=\"{}\"}} {}\n", name, label, value, count);
  return text;
}

const char* method_for(std::size_t texts) { return texts == 1 ? "single" : "batch"; }

std::int64_t resident_bytes() {
  std::int64_t all_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

void Metrics::Histogram::add(double value) {
  int bucket = 0;
  while (bucket + 1 < std::ssize(counts) && value > std::ldexp(least, bucket)) ++bucket;
  ++counts[bucket];
  sum += value;
}

std::string Metrics::Histogram::text(const std::string& name, const char* help) const {
  std::string text = heading(name, "histogram", help);
  std::int64_t total = 0;
  for (int bucket = 0; bucket < std::ssize(counts); ++bucket) {
    total += counts[bucket];
    const std::string bound =
        bucket + 1 < std::ssize(counts) ? fmt::format("{}", std::ldexp(least, bucket)) : "+Inf";
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, bound, total);
  }
  return text + fmt::format("{0}_sum {1}\n{0}_count {2}\n", name, sum, total);
}

Metrics::Metrics()
    : requests_{{"single", 0}, {"batch", 0}},
      successes_(requests_),
      duration_(0.001, 17),
      wait_(duration_),
      batch_duration_(duration_),
      batch_size_(1, 11) {}

void Metrics::count_request(std::size_t texts) {
  const std::scoped_lock lock(mutex_);
  ++requests_[method_for(texts)];
}

void Metrics::count_wait(Seconds time) {
  const std::scoped_lock lock(mutex_);
  wait_.add(time.count());
}

void Metrics::count_batch(std::size_t texts, Seconds time) {
  const std::scoped_lock lock(mutex_);
  batch_size_.add(static_cast<double>(texts));
  batch_duration_.add(time.count());
}

void Metrics::count_success(std::size_t texts, std::int64_t truncated, Seconds time) {
  const std::scoped_lock lock(mutex_);
  ++successes_[method_for(texts)];
  truncated_ += truncated;
  duration_.add(time.count());
}

void Metrics::count_failure(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  ++failures_[cause];
}

std::string Metrics::text(std::size_t queued_texts) const {
  const std::scoped_lock lock(mutex_);
  return counters("te_request_count", "Requests taken into the queue.", "method", requests_) +
         counters("te_request_success", "Requests answered.", "method", successes_) +
         counters("te_request_failure", "Requests refused, or failed.", "err", failures_) +
         duration_.text("te_request_duration", "Seconds from the queue to the answer.") +
         wait_.text("te_request_queue_duration", "Seconds in the queue.") +
         batch_size_.text("te_batch_next_size", "Texts in a batch.") +
         batch_duration_.text("te_batch_inference_duration", "Seconds for a batch.") +
         single("te_queue_size", "gauge", "Texts of unanswered requests.",
                static_cast<std::int64_t>(queued_texts)) +
         single("levin_truncated_texts_total", "counter", "Texts cut to the model's length.", truncated_) +
         single("process_resident_memory_bytes", "gauge", "Resident memory.", resident_bytes());
}

}  // namespace levin::server
