#include "tasks/inference/text_watch.hpp"

#include <fmt/core.h>

#include "core/random.hpp"
#include "formats/cells.hpp"

namespace levin::tasks {
namespace {

// Looking a text over takes longer than a static model does to answer it. The warnings give only shares, so
// after the first texts a sample serves.
constexpr std::size_t kEarlyBytes = 1 << 15;
constexpr int kStride = 32;

}  // namespace

void TextWatch::add(const Text& text, bool truncated) {
  const bool is_early = early_bytes_ < kEarlyBytes;
  const bool is_sampled = !is_early && random::draw64(0, late_texts_++) % kStride == 0;
  const auto has_words = [&](const std::string& part) {
    if (is_early) early_bytes_ += part.size();
    if (is_early || is_sampled) return (is_early ? early_ : sample_).add(part);
    return !formats::is_blank(part);
  };
  const bool first_has_words = has_words(text.first);
  const bool second_has_words = text.second && has_words(*text.second);
  if (truncated) ++truncated_;
  if (!first_has_words && !second_has_words) ++blank_;
}

std::vector<std::string> TextWatch::warnings() const {
  text::Coverage coverage = early_;
  coverage.add(sample_, kStride);
  std::vector<std::string> warnings = coverage.warnings();
  if (truncated_ > 0) warnings.push_back(truncation_warning(truncated_, sequence_length_));
  if (blank_ > 0)
    warnings.push_back(fmt::format("Rows whose text is blank, and whose answer says nothing: {}", blank_));
  return warnings;
}

std::string truncation_warning(std::int64_t truncated, int sequence_length) {
  return fmt::format("Rows truncated to {} tokens (`sequence_length`): {}", sequence_length, truncated);
}

}  // namespace levin::tasks
