// Unicode's normal forms. utf8proc knows each character's parts, but its own forms would not say which
// character became which.

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "text/pipeline/normalizers.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::text {
namespace {

struct Part {
  char32_t character;
  int combining_class;
  int growth;  // see `Rewriter::put`
};

void decompose(char32_t character, bool compatibility, std::vector<Part>& parts) {
  if (!has_property(character, kNormalized)) return parts.push_back({character, 0, 0});
  std::array<std::int32_t, 18> codes{};
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  const auto count = utf8proc_decompose_char(static_cast<std::int32_t>(character), codes.data(), codes.size(),
                                             options, nullptr);
  for (int i = 0; i < count; ++i)
    parts.push_back(
        {static_cast<char32_t>(codes[i]), utf8proc_get_property(codes[i])->combining_class, i > 0});
}

void order_marks(std::vector<Part>& parts) {
  const auto is_base = [](const Part& part) { return part.combining_class == 0; };
  for (auto first = parts.begin(); (first = std::find_if_not(first, parts.end(), is_base)) != parts.end();) {
    const auto last = std::find_if(first, parts.end(), is_base);
    if (last - first > 1) std::ranges::stable_sort(first, last, {}, &Part::combining_class);
    first = last;
  }
}

// 0 if there is none.
char32_t composite(char32_t first, char32_t second) {
  const bool is_jamo = second >= 0x1161 && second <= 0x11c2;
  if (second < 0x300 || (has_property(second, kLetter) && !is_jamo)) return 0;
  std::array pair{static_cast<std::int32_t>(first), static_cast<std::int32_t>(second)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  const bool joined = utf8proc_normalize_utf32(pair.data(), pair.size(), options) == 1;
  const auto result = static_cast<char32_t>(pair[0]);
  return joined && result != first && has_property(result, kNormalized) ? result : 0;
}

void compose(std::vector<Part>& parts) {
  std::size_t kept = 0;
  Part* base = nullptr;
  for (const Part part : parts) {
    const bool reaches_base = base != nullptr && (base == &parts[kept - 1] ||
                                                  parts[kept - 1].combining_class < part.combining_class);
    if (const char32_t joined = reaches_base ? composite(base->character, part.character) : 0) {
      *base = {joined, 0, base->growth + part.growth - 1};
      continue;
    }
    parts[kept++] = part;
    if (part.combining_class == 0) base = &parts[kept - 1];
  }
  parts.resize(kept);
}

}  // namespace

Normalizer normal_form(bool compatibility, bool composed) {
  return [compatibility, composed](std::string_view text, Rewriter& output) {
    const auto is_ascii = [](char byte) { return static_cast<std::uint8_t>(byte) < 0x80; };
    std::vector<Part> parts;
    while (true) {
      std::size_t at = std::ranges::find_if_not(text, is_ascii) - text.begin();
      if (at == text.size()) return output.copy(text);
      at -= at > 0 ? 1 : 0;  // a mark may belong to the last plain letter
      output.copy(text.substr(0, at));
      parts.clear();
      decompose(next_character(text, at), compatibility, parts);
      while (at < text.size() && !is_ascii(text[at]))
        decompose(next_character(text, at), compatibility, parts);
      order_marks(parts);
      if (composed) compose(parts);
      for (const Part& part : parts) output.put(part.character, part.growth);
      text.remove_prefix(at);
    }
  };
}

}  // namespace levin::text
