#include "tasks/heads/sequence_examples.hpp"

#include <algorithm>

#include "levin/models/encoder.hpp"
#include "tasks/inference/text_windows.hpp"

namespace levin::tasks {

void SequenceExamples::measure(const Text& text) {
  const TextWindows windows(text, tokenizer_, sequence_length_);
  const std::int64_t kept =
      std::min<std::int64_t>(windows.size(), std::max(kMostRowTokens / sequence_length_, 1));
  most_windows_ = std::max(most_windows_, kept);
  lengths_.push_back(kept * std::ssize(windows[0].ids));
}

EncodedText SequenceExamples::operator()(const Text& text) const {
  if (most_windows_ == 1) return encode(text, tokenizer_, sequence_length_);
  const TextWindows windows(text, tokenizer_, sequence_length_);
  const std::int64_t kept = std::min(windows.size(), most_windows_);
  ModelInput joined{.truncated = kept < windows.size()};
  std::vector<std::int32_t> starts;
  for (std::int64_t i = 0; i < kept; ++i) {
    const ModelInput window = windows[kept == 1 ? 0 : i * (windows.size() - 1) / (kept - 1)];
    starts.push_back(static_cast<std::int32_t>(joined.ids.size()));
    joined.ids.insert(joined.ids.end(), window.ids.begin(), window.ids.end());
    joined.types.insert(joined.types.end(), window.types.begin(), window.types.end());
  }
  starts.resize(most_windows_, static_cast<std::int32_t>(joined.ids.size()));
  Example example = models::make_example(joined);
  example.values.emplace(kWindowStarts, starts);
  return {std::move(example), joined.truncated};
}

}  // namespace levin::tasks
