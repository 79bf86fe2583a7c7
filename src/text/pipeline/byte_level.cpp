#include "text/pipeline/byte_level.hpp"

#include <algorithm>
#include <array>

#include "formats/utf8.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::text {
namespace {

// Bytes that print in Latin-1 are themselves, and the others follow from U+0100.
constexpr auto kAlphabet = [] {
  std::array<char32_t, 256> alphabet{};
  for (char32_t byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool prints = (byte >= '!' && byte <= '~') || (byte >= 0xa1 && byte != 0xad);
    alphabet[byte] = prints ? byte : spare++;
  }
  return alphabet;
}();

std::size_t contraction_length(std::string_view text) {
  for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(contraction)) return contraction.size();
  }
  return 0;
}

}  // namespace

void add_gpt2_words(std::string_view text, Range part, std::vector<Range>& words) {
  const std::span properties = character_properties();
  text = text.substr(0, part.end);
  const auto next_kind = [&](std::size_t& at) {
    return properties[next_character(text, at)] & (kLetter | kNumber | kWhiteSpace);
  };
  for (std::size_t begin = part.begin, end = 0; begin < text.size(); begin = end) {
    end = begin + (text[begin] == '\'' ? contraction_length(text.substr(begin)) : 0);
    if (end == begin) {
      end += text[begin] == ' ' && begin + 1 < text.size() ? 1 : 0;
      std::size_t last = end;  // the start of the run's last character
      const int kind = next_kind(end);
      for (std::size_t next = end; next < text.size() && next_kind(next) == kind; end = next) last = end;
      // White space leaves its last character to what follows.
      if (kind == kWhiteSpace && end < text.size() && last > begin) end = last;
    }
    words.push_back({static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end)});
  }
}

void append_in_byte_alphabet(std::string_view bytes, std::string& output) {
  for (const std::uint8_t byte : bytes) {
    const char32_t character = kAlphabet[byte];
    if (character >= 0x80) output += static_cast<char>(0xc0U | character >> 6U);
    output += static_cast<char>(character >= 0x80 ? 0x80U | (character & 0x3fU) : character);
  }
}

std::string from_byte_alphabet(std::string_view token) {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto* found = std::ranges::find(kAlphabet, formats::take_character(rest));
    if (found == kAlphabet.end()) return std::string(token);
    bytes += static_cast<char>(found - kAlphabet.begin());
  }
  return bytes;
}

}  // namespace levin::text
