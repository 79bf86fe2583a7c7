#include "tasks/inference/text_windows.hpp"

#include <optional>
#include <span>

#include "core/numbers.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {

TextWindows::TextWindows(const Text& text, const Tokenizer& tokenizer, int sequence_length)
    : tokenizer_(&tokenizer),
      sequence_length_(sequence_length),
      is_pair_(text.second.has_value()),
      first_{tokenizer.encode(text.first)} {
  if (text.second) second_.ids = tokenizer.encode(*text.second);
  first_.in_a_window = std::ssize(first_.ids);
  second_.in_a_window = std::ssize(second_.ids);
  const std::span<const std::int32_t> nothing;
  const ModelInput frame = tokenizer.model_input(nothing, is_pair_ ? std::optional(nothing) : std::nullopt);
  const std::int64_t room = sequence_length - std::ssize(frame.ids);
  // With no room for a token of each text, the one window is cut, and says so.
  if (room >= 2 && first_.in_a_window + second_.in_a_window > room) divide(room);
}

void TextWindows::divide(std::int64_t room) {
  const std::int64_t overlap = room / 16;
  const bool is_first_longer = first_.ids.size() > second_.ids.size();
  DividedText& longer = is_first_longer ? first_ : second_;
  DividedText& shorter = is_first_longer ? second_ : first_;
  const bool divides_shorter = std::ssize(shorter.ids) > room / 2;
  const auto share_of = [&](const DividedText& text) {
    return overlap + divide_up(std::ssize(text.ids) - overlap, size_);
  };
  while (longer.in_a_window + shorter.in_a_window > room) {
    ++size_;
    longer.in_a_window = share_of(longer);
    if (divides_shorter) shorter.in_a_window = share_of(shorter);
  }
}

ModelInput TextWindows::operator[](std::int64_t index) const {
  const auto part_of = [&](const DividedText& text) {
    const std::int64_t last_start = std::ssize(text.ids) - text.in_a_window;
    const std::int64_t start = size_ == 1 ? 0 : last_start * index / (size_ - 1);
    return std::span(text.ids).subspan(start, text.in_a_window);
  };
  ModelInput input = tokenizer_->model_input(
      part_of(first_), is_pair_ ? std::optional(part_of(second_)) : std::nullopt, sequence_length_);
  fill_if_empty(input, *tokenizer_);
  return input;
}

}  // namespace levin::tasks
