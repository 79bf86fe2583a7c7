#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tasks/embedding/pair_table.hpp"

namespace levin::tasks {

/// Rows as examples that each have one positive and equally many negatives. A row with several positives, or
/// with more negatives than an example takes, gives as many examples as it needs to use them all. It refers
/// to the rows.
class PairExamples {
 public:
  /// `all` has the run's other rows too, since its examples must have one shape.
  PairExamples(std::span<const TextPair> rows, std::span<const TextPair> all);

  std::int64_t size() const { return firsts_.back(); }
  TextPair operator[](std::int64_t index) const;

 private:
  std::span<const TextPair> rows_;
  std::vector<std::vector<std::string_view>> negatives_by_row_;  // Those that are not blank.
  std::size_t negatives_ = 0;                                    // In an example.
  std::vector<std::int64_t> firsts_{0};  // The index of each row's first example, and then their number.
};

}  // namespace levin::tasks
