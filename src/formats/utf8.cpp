#include "formats/utf8.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "formats/little_endian.hpp"

namespace levin::formats {
namespace {

// The size of the first character, which is negative if it is not valid.
std::ptrdiff_t decode(std::string_view text, std::int32_t& character) {
  return utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &character);
}

bool eight_bytes_are_ascii(const char* bytes) {
  return (load<std::uint64_t>(bytes) & 0x8080808080808080U) == 0;
}

}  // namespace

char32_t take_character(std::string_view& text) {
  std::int32_t character = 0;
  const std::ptrdiff_t size = decode(text, character);
  text.remove_prefix(std::max<std::ptrdiff_t>(size, 1));
  return size > 0 ? character : kReplacementCharacter;
}

void append_character(char32_t character, std::string& text) {
  std::array<std::uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<std::int32_t>(character), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

std::size_t valid_utf8_prefix(std::string_view text) {
  std::size_t valid = 0;
  while (valid < text.size()) {
    if (valid + 8 <= text.size() && eight_bytes_are_ascii(&text[valid])) {
      valid += 8;
      continue;
    }
    std::int32_t character = static_cast<unsigned char>(text[valid]);
    const std::ptrdiff_t size = character < 0x80 ? 1 : decode(text.substr(valid), character);
    if (size < 0) break;
    valid += size;
  }
  return valid;
}

std::size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

std::string with_valid_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) append_character(take_character(bytes), text);
  return text;
}

}  // namespace levin::formats
