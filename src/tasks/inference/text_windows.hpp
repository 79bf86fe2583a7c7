#pragma once

#include <cstdint>
#include <vector>

#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// A text or a pair as the fewest model inputs that hold all of its tokens. They are of one length, and
/// neighbours share at least a sixteenth of the room that the special tokens leave.
///
/// The shorter text of a pair stands whole in each window if it takes at most half of that room. Otherwise
/// both are divided, and each window has a part of each. Saved models rely on this rule: docs/formats.md.
class TextWindows {
 public:
  /// It refers to `tokenizer`.
  TextWindows(const Text& text, const Tokenizer& tokenizer, int sequence_length);

  /// At least 1.
  std::int64_t size() const { return size_; }
  ModelInput operator[](std::int64_t index) const;

 private:
  struct DividedText {
    std::vector<std::int32_t> ids;
    std::int64_t in_a_window = 0;
  };

  void divide(std::int64_t room);

  const Tokenizer* tokenizer_;
  int sequence_length_;
  bool is_pair_;
  DividedText first_;
  DividedText second_;
  std::int64_t size_ = 1;
};

}  // namespace levin::tasks
