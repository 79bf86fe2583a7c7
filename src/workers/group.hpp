#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace levin::workers {

/// For how many time-outs a worker may be alive but busy before it counts as stalled.
enum class Patience : std::uint8_t { endless = 0, limited = 1, generous = 6 };

/// The workers of one run. All must make the same calls in the same order, from one thread at a time.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Gives every worker's bytes, by rank.
  virtual std::vector<std::string> gather(const std::string& own, Patience patience) = 0;

  bool leads() const { return rank() == 0; }
};

/// `Group::gather` for a transport that needs a common length. `exchange` pads each worker's part with zeros
/// to that length, and gives them all. The first round, of `first_length` bytes, mostly suffices.
std::vector<std::string> gather_in_two_rounds(
    const std::string& own, std::int64_t first_length,
    const std::function<std::vector<std::string>(std::string_view part, std::int64_t length)>& exchange);

/// A process that is alone.
class Alone final : public Group {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::vector<std::string> gather(const std::string& own, Patience /*patience*/) override { return {own}; }
};

}  // namespace levin::workers
