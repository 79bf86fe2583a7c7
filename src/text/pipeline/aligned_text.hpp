#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace levin::text {

/// [begin, end)
struct Range {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

/// A view of text on its way through a tokenizer.
struct AlignedText {
  std::string_view text;

  /// For each byte, the code points that it comes from in the text as given. Null unless offsets are wanted.
  const Range* origins = nullptr;

  AlignedText part(std::size_t begin, std::size_t end) const {
    return {text.substr(begin, end - begin), origins == nullptr ? nullptr : origins + begin};
  }

  /// Of text that is not empty.
  Range origin() const { return {origins[0].begin, origins[text.size() - 1].end}; }
};

/// Writes a changed copy of a text from left to right, and aligns it as Hugging Face's tokenizers do.
class Rewriter {
 public:
  /// Forgets the last result.
  void start(AlignedText input);

  /// Each of these characters stands for the next one of the input.
  void copy(std::string_view characters) {
    text_ += characters;
    if (is_aligned()) note(characters, 0, 0);
  }

  /// Together they stand for the next one.
  void expand(std::string_view characters) {
    text_ += characters;
    if (is_aligned()) note(characters, 0, 1);
  }

  /// They stand for the last one that was used.
  void insert(std::string_view characters) {
    text_ += characters;
    if (is_aligned()) note(characters, 1, 1);
  }

  /// One that makes the text longer by `growth` characters: 1 inserts, and -1 stands for two.
  void put(char32_t character, int growth = 0);

  /// Passes over these characters of the input.
  void skip(std::string_view characters);

  /// Lets the last character that was written, if there is one, stand for `count` more.
  void absorb(int count) {
    if (!edits_.empty()) edits_.back().growth -= count;
  }

  std::uint32_t size() const { return static_cast<std::uint32_t>(text_.size()); }

  /// It lasts until the next `start`.
  AlignedText finish();

 private:
  struct Edit {
    int skipped;  // before it
    int growth;
  };

  bool is_aligned() const { return input_.origins != nullptr; }
  void note(std::string_view characters, int first_growth, int later_growth);

  AlignedText input_;
  std::string text_;
  std::vector<Edit> edits_;  // one for each character written
  int skipped_ = 0;
  std::vector<Range> origins_;
};

}  // namespace levin::text
