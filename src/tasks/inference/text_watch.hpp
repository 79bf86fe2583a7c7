#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "text/coverage.hpp"

namespace levin::tasks {

/// Keeps count of what a model does not get to see of the texts that it is given.
class TextWatch {
 public:
  TextWatch(const Tokenizer& tokenizer, int sequence_length)
      : early_(tokenizer), sample_(tokenizer), sequence_length_(sequence_length) {}

  void add(const Text& text, bool truncated);
  std::vector<std::string> warnings() const;

 private:
  text::Coverage early_;
  text::Coverage sample_;  // Of the later texts.
  std::size_t early_bytes_ = 0;
  std::uint64_t late_texts_ = 0;
  int sequence_length_;
  std::int64_t truncated_ = 0;
  std::int64_t blank_ = 0;
};

std::string truncation_warning(std::int64_t truncated, int sequence_length);

inline void say(const InferenceOptions& options, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    if (options.on_message) options.on_message(line);
  }
}

/// Passes each to `on_warning` of `InferenceOptions` or `TrainingOptions`, or else to their `on_message`.
template <class Options>
void warn(const Options& options, const std::vector<std::string>& warnings) {
  const WarningSink& sink = options.on_warning ? options.on_warning : options.on_message;
  for (const std::string& warning : warnings) {
    if (sink) sink(warning);
  }
}

}  // namespace levin::tasks
