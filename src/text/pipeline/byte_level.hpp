#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/pipeline/aligned_text.hpp"

/// GPT-2's way with text: its words, and its alphabet, which has a printable character for each byte.
namespace levin::text {

inline constexpr std::string_view kByteLevelSpace = "Ġ";

/// Cuts a part of `text` into contractions, white space, and runs of letters, of numbers or of other
/// characters. A run takes the space before it.
void add_gpt2_words(std::string_view text, Range part, std::vector<Range>& words);

void append_in_byte_alphabet(std::string_view bytes, std::string& output);

/// The bytes that a token stands for. One with a character from outside the alphabet stands for itself.
std::string from_byte_alphabet(std::string_view token);

}  // namespace levin::text
