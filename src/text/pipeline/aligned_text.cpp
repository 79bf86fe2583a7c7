#include "text/pipeline/aligned_text.hpp"

#include <algorithm>
#include <utility>

#include "formats/utf8.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::text {

void Rewriter::start(AlignedText input) {
  input_ = input;
  text_.clear();
  edits_.clear();
  skipped_ = 0;
}

void Rewriter::put(char32_t character, int growth) {
  formats::append_character(character, text_);
  if (is_aligned()) edits_.push_back({std::exchange(skipped_, 0), growth});
}

void Rewriter::skip(std::string_view characters) {
  if (is_aligned()) skipped_ += static_cast<int>(formats::count_characters(characters));
}

void Rewriter::note(std::string_view characters, int first_growth, int later_growth) {
  for (std::size_t at = 0; at < characters.size(); next_character(characters, at))
    edits_.push_back({std::exchange(skipped_, 0), at == 0 ? first_growth : later_growth});
}

AlignedText Rewriter::finish() {
  if (!is_aligned()) return {text_};
  std::size_t used = 0;  // bytes of the input
  const auto pass = [&](int count) {
    for (; count > 0 && used < input_.text.size(); --count) next_character(input_.text, used);
  };
  origins_.clear();
  for (std::size_t written = 0; const Edit edit : edits_) {
    pass(edit.skipped);
    const std::size_t source = edit.growth > 0 && used > 0 ? used - 1 : used;
    next_character(text_, written);
    origins_.resize(written, input_.origins[std::min(source, input_.text.size() - 1)]);
    pass(1 - edit.growth);
  }
  return {text_, origins_.data()};
}

}  // namespace levin::text
