// SentencePiece's normalizer: a double-array trie from text to places in a list of replacements.

#include <openssl/evp.h>
#include <utf8proc.h>

#include <array>
#include <memory>
#include <optional>

#include "core/fail.hpp"
#include "formats/little_endian.hpp"
#include "formats/utf8.hpp"
#include "text/pipeline/normalizers.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::text {
namespace {

// Empty if it is not valid. Its padding comes back as zeros.
std::string from_base64(const std::string& digits) {
  std::string bytes(digits.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(digits.data()), static_cast<int>(digits.size()));
  bytes.resize(std::max(size, 0));
  return bytes;
}

// The end of the grapheme that starts at `at`.
std::size_t grapheme_end(std::string_view text, std::size_t at) {
  std::int32_t state = 0;
  auto last = static_cast<std::int32_t>(next_character(text, at));
  for (std::size_t next = at; at < text.size(); at = next) {
    const auto character = static_cast<std::int32_t>(next_character(text, next));
    if (utf8proc_grapheme_break_stateful(last, character, &state)) break;
    last = character;
  }
  return at;
}

class CharacterMap {
 public:
  explicit CharacterMap(const formats::JsonObject& stage) {
    const std::string bytes = from_base64(stage.get<std::string>("precompiled_charsmap"));
    const std::size_t trie_bytes = bytes.size() < 4 ? 0 : formats::load<std::uint32_t>(bytes.data());
    if (trie_bytes >= 4 && trie_bytes <= bytes.size() - 4) {
      for (std::size_t at = 4; at <= trie_bytes; at += 4)
        units_.push_back(formats::load<std::uint32_t>(&bytes[at]));
      replacements_ = bytes.substr(4 + trie_bytes);
    }
    if (units_.empty() || formats::valid_utf8_prefix(replacements_) != replacements_.size())
      refuse("{}: the precompiled_charsmap is damaged", stage.source());
    for (char byte = ' '; byte <= '~'; ++byte) stays_[byte] = !find({&byte, 1});
  }

  void normalize(std::string_view text, Rewriter& output) const {
    while (!text.empty()) {
      std::size_t plain = 0;
      while (plain < text.size() && stays_[static_cast<std::uint8_t>(text[plain])]) ++plain;
      if (plain == text.size()) return output.copy(text);
      plain -= plain > 0 ? 1 : 0;  // a mark may belong to the last plain letter
      if (plain > 0) output.copy(text.substr(0, plain));
      const std::size_t end = grapheme_end(text, plain);
      add_grapheme(text.substr(plain, end - plain), output);
      text.remove_prefix(end);
    }
  }

 private:
  // The replacement for the shortest prefix that has one.
  std::optional<std::string_view> find(std::string_view text) const {
    constexpr std::uint32_t kIsValue = 1U << 31U;
    const auto offset = [](std::uint32_t unit) { return (unit >> 10U) << ((unit & 0x200U) >> 6U); };
    std::size_t node = offset(units_[0]);
    for (const std::uint8_t byte : text) {
      node ^= byte;
      if (byte == 0 || node >= units_.size() || (units_[node] & (kIsValue | 0xffU)) != byte) break;
      const bool has_leaf = (units_[node] & 0x100U) != 0;
      node ^= offset(units_[node]);
      if (!has_leaf) continue;
      const std::size_t place = node < units_.size() ? units_[node] & ~kIsValue : replacements_.size();
      if (place >= replacements_.size() || formats::continues_character(replacements_[place])) break;
      return std::string_view(&replacements_[place]);
    }
    return std::nullopt;
  }

  // Hugging Face looks up a short grapheme as a whole, and a longer one by its characters.
  void add_grapheme(std::string_view grapheme, Rewriter& output) const {
    constexpr std::size_t kShort = 6;
    if (grapheme.size() < kShort && replace(grapheme, output)) return;
    for (std::size_t at = 0; at < grapheme.size();) {
      const std::size_t begin = at;
      next_character(grapheme, at);
      const std::string_view character = grapheme.substr(begin, at - begin);
      if (character.size() == grapheme.size() || !replace(character, output)) output.copy(character);
    }
  }

  bool replace(std::string_view old, Rewriter& output) const {
    const std::optional<std::string_view> replacement = find(old);
    if (!replacement) return false;
    auto left = static_cast<int>(formats::count_characters(old));
    std::size_t paired = 0;
    for (; left > 0 && paired < replacement->size(); --left) next_character(*replacement, paired);
    output.copy(replacement->substr(0, paired));
    output.insert(replacement->substr(paired));
    output.absorb(left);
    return true;
  }

  std::vector<std::uint32_t> units_;
  std::string replacements_;       // each ends in a zero
  std::array<bool, 256> stays_{};  // printable ASCII with no replacement
};

}  // namespace

Normalizer precompiled_normalizer(const formats::JsonObject& stage) {
  return [map = std::make_shared<const CharacterMap>(stage)](std::string_view text, Rewriter& output) {
    map->normalize(text, output);
  };
}

}  // namespace levin::text
