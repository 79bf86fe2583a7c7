#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {

/// The field of an example that joins several windows: `i32` [windows], where each begins. A row with fewer
/// windows than its table's longest ends with empty ones.
inline constexpr std::string_view kWindowStarts = "window_starts";

/// A row's gradient needs all of its windows in memory at once. So of a longer row, an example has only the
/// windows that fit: the first, the last, and others evenly spaced between them.
inline constexpr int kMostRowTokens = 4096;

/// Makes `SequenceModel`'s examples, but for their labels, as `start.head` says: cut, or in windows. Where no
/// row needs a second window, they lack `kWindowStarts`, and the model splits nothing.
class SequenceExamples {
 public:
  /// For these `rows` and no others. Each has a member `text`.
  template <class Rows>
  SequenceExamples(const Rows& rows, const models::SavedModel& start)
      : tokenizer_(start.tokenizer), sequence_length_(start.head.sequence_length) {
    if (!start.head.reads_windows) return;
    for (const auto& row : rows) measure(row.text);
  }

  EncodedText operator()(const Text& text) const;

  /// The tokens in each row's example, if the head reads windows.
  const std::vector<std::int64_t>& lengths() const { return lengths_; }

 private:
  void measure(const Text& text);

  Tokenizer tokenizer_;
  int sequence_length_;
  std::int64_t most_windows_ = 1;
  std::vector<std::int64_t> lengths_;
};

}  // namespace levin::tasks
