#include "tasks/inference/text_watch.hpp"

#include <fmt/core.h>

namespace levin::tasks {

void TextWatch::add(const Text& text, bool truncated) {
  bool has_words = coverage_.add(text.first);
  if (text.second) has_words = coverage_.add(*text.second) || has_words;
  if (truncated) ++truncated_;
  if (!has_words) ++blank_;
}

std::vector<std::string> TextWatch::warnings() const {
  std::vector<std::string> warnings = coverage_.warnings();
  if (truncated_ > 0) warnings.push_back(truncation_warning(truncated_, sequence_length_));
  if (blank_ > 0)
    warnings.push_back(fmt::format("Rows whose text is blank, and whose answer says nothing: {}", blank_));
  return warnings;
}

std::string truncation_warning(std::int64_t truncated, int sequence_length) {
  return fmt::format("Rows truncated to {} tokens (`sequence_length`): {}", sequence_length, truncated);
}

}  // namespace levin::tasks
