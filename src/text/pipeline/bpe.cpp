// Byte-pair encoding (Sennrich and others, 2016): a word starts as its characters, and the neighbours whose
// merge was learnt first are joined, again and again.

#include <algorithm>
#include <array>
#include <functional>

#include "core/fail.hpp"
#include "formats/utf8.hpp"
#include "text/pipeline/pair_table.hpp"
#include "text/pipeline/stages.hpp"
#include "text/pipeline/unicode.hpp"
#include "text/pipeline/word_model.hpp"
#include "text/word_table.hpp"

namespace levin::text {
namespace {

constexpr std::int32_t kNone = -1;
constexpr std::uint32_t kNever = ~std::uint32_t{0};

struct Merge {
  std::uint32_t rank = kNever;
  std::int32_t id = kNone;
};

// One that was merged into its left neighbour has the id `kNone`.
struct Symbol {
  Piece piece;
  std::int32_t previous, next;
  Merge merge;  // with the next
};

class Bpe final : public WordModel {
 public:
  Bpe(const Description& description, std::span<const std::string> tokens)
      : merges_(2 * description.merges.size()) {
    const formats::JsonObject model = description.model();
    if (model.get("dropout", 0.0) != 0) refuse_setting(model, "BPE setting", "dropout");
    if (model.get("byte_fallback", false)) refuse_setting(model, "BPE setting", "byte_fallback");
    prefix_ = model.get<std::string>("continuing_subword_prefix", "");
    suffix_ = model.get<std::string>("end_of_word_suffix", "");
    fuses_unknown_ = model.get("fuse_unk", false);
    takes_whole_words_ = model.get("ignore_merges", false);

    for (std::size_t id = 0; id < tokens.size(); ++id) {
      if (!tokens[id].empty()) ids_.set(tokens[id], static_cast<std::int64_t>(id));
    }
    const auto required = [&](const std::string& token) {
      if (const std::int32_t id = id_of(token); id != kNone) return id;
      refuse("{}: it names the token '{:.100}', which the vocabulary lacks", model.source(), token);
    };
    if (model.has("unk_token")) unknown_ = required(model.get<std::string>("unk_token"));
    for (std::uint32_t rank = 0; const auto& [left, right] : description.merges) {
      const std::int32_t id = required(left + right.substr(std::min(prefix_.size(), right.size())));
      merges_.at(required(left), required(right)) = {rank++, id};
    }
    for (char32_t character = 0; character < letter_ids_.size(); ++character) {
      std::string letter;
      formats::append_character(character, letter);
      letter_ids_[character] = id_of(letter);
    }
  }

  void cut(std::string_view word, std::vector<Piece>& pieces) const override {
    if (const std::int32_t id = takes_whole_words_ ? id_of(word) : kNone; id != kNone)
      return pieces.push_back({id, static_cast<std::uint32_t>(word.size())});
    std::vector<Symbol> symbols = letters_of(word);
    merge_all(symbols);
    for (const Symbol& symbol : symbols) {
      if (symbol.piece.id != kNone) pieces.push_back(symbol.piece);
    }
  }

 private:
  std::int32_t id_of(std::string_view token) const { return static_cast<std::int32_t>(ids_.value_of(token)); }

  std::int32_t letter_id(std::string_view word, std::size_t& at) const {
    const std::size_t begin = at;
    const char32_t character = next_character(word, at);
    if (character < letter_ids_.size() && prefix_.empty() && suffix_.empty()) return letter_ids_[character];
    std::string token = begin > 0 ? prefix_ : "";
    return id_of(token.append(word.substr(begin, at - begin)).append(at == word.size() ? suffix_ : ""));
  }

  // Without an unknown token, a character that the vocabulary lacks is left out, and takes no room.
  std::vector<Symbol> letters_of(std::string_view word) const {
    std::vector<Symbol> symbols;
    symbols.reserve(word.size());
    std::uint32_t end = 0;
    bool follows_unknown = false;
    for (std::size_t at = 0; at < word.size();) {
      const std::size_t begin = at;
      const std::int32_t id = letter_id(word, at);
      if (id == kNone && unknown_ == kNone) continue;
      end += static_cast<std::uint32_t>(at - begin);
      if (id == kNone && follows_unknown && fuses_unknown_) symbols.pop_back();
      const auto index = static_cast<std::int32_t>(symbols.size());
      symbols.push_back({{id == kNone ? unknown_ : id, end}, index - 1, index + 1});
      follows_unknown = id == kNone;
    }
    if (!symbols.empty()) symbols.back().next = kNone;
    return symbols;
  }

  void merge_all(std::vector<Symbol>& symbols) const {
    std::vector<std::uint64_t> heap;  // rank and place, least first; some are out of date
    heap.reserve(symbols.size());
    const auto consider = [&](std::int32_t place) {
      Symbol& left = symbols[place];
      const Merge* merge =
          left.next == kNone ? nullptr : merges_.find(left.piece.id, symbols[left.next].piece.id);
      left.merge = merge == nullptr ? Merge() : *merge;
      if (merge == nullptr) return;
      heap.push_back(std::uint64_t{merge->rank} << 32U | static_cast<std::uint32_t>(place));
      std::ranges::push_heap(heap, std::greater());
    };
    for (std::int32_t place = 0; place < std::ssize(symbols); ++place) consider(place);
    while (!heap.empty()) {
      const std::uint64_t best = heap.front();
      std::ranges::pop_heap(heap, std::greater());
      heap.pop_back();
      const auto place = static_cast<std::int32_t>(best & kNever);
      Symbol& left = symbols[place];
      if (left.merge.rank != best >> 32U) continue;
      Symbol& right = symbols[left.next];
      left.piece = {left.merge.id, right.piece.end};
      left.next = right.next;
      right.piece.id = kNone;
      right.merge = {};
      if (left.next != kNone) symbols[left.next].previous = place;
      if (left.previous != kNone) consider(left.previous);
      consider(place);
    }
  }

  WordTable ids_;
  PairTable<Merge> merges_;
  std::array<std::int32_t, 0x180> letter_ids_{};  // enough for the alphabet of bytes
  std::string prefix_, suffix_;
  std::int32_t unknown_ = kNone;
  bool fuses_unknown_ = false;
  bool takes_whole_words_ = false;
};

}  // namespace

std::unique_ptr<WordModel> bpe_model(const Description& description, std::span<const std::string> tokens) {
  return std::make_unique<Bpe>(description, tokens);
}

}  // namespace levin::text
