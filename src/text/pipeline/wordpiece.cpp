#include "text/pipeline/wordpiece.hpp"

#include "core/fail.hpp"
#include "text/words.hpp"

namespace levin::text {

WordPiece::WordPiece(const formats::JsonObject& model, std::span<const std::string> tokens)
    : prefix_(model.get<std::string>("continuing_subword_prefix", "##")),
      longest_word_(model.get<std::uint64_t>("max_input_chars_per_word", 100)) {
  for (std::int64_t id = 0; const std::string_view token : tokens) {
    if (!token.empty()) ids_.set(token, id);
    if (token.size() > prefix_.size() && token.starts_with(prefix_))
      continuation_ids_.set(token.substr(prefix_.size()), id);
    ++id;
  }
  const auto unknown = model.get<std::string>("unk_token", "[UNK]");
  unknown_ = static_cast<std::int32_t>(ids_.value_of(unknown));
  if (unknown_ < 0) refuse("{}: the vocabulary has no {} token", model.source(), unknown);
}

template <class Add>
bool WordPiece::for_each_piece(std::string_view word, Add add) const {
  if (word.size() > longest_word_ && formats::count_characters(word) > longest_word_) return false;
  std::size_t done = 0;
  for (const WordTable* table = &ids_; done < word.size(); table = &continuation_ids_) {
    std::size_t length = std::min(word.size() - done, table->longest_key());
    const std::int64_t* id = nullptr;
    for (; length > 0; --length) {
      id = table->find({word.data() + done, length});
      if (id != nullptr) break;
    }
    if (id == nullptr) return false;
    done += length;
    add(Piece{static_cast<std::int32_t>(*id), static_cast<std::uint32_t>(done)});
  }
  return true;
}

void WordPiece::cut(std::string_view word, std::vector<Piece>& pieces) const {
  if (!for_each_piece(word, [&](Piece piece) { pieces.push_back(piece); }))
    pieces = {{unknown_, static_cast<std::uint32_t>(word.size())}};
}

void WordPiece::append_bert_ids(std::string_view text, const TokenizerOptions& options,
                                std::vector<std::int32_t>& ids) const {
  for_each_word_span(text, options, [&](std::span<const std::string_view> words) {
    // Nine words in ten are whole tokens, and the time goes into waiting for their entries.
    std::array<std::int32_t, kWordsAtOnce> whole{};
    for (std::size_t i = 0; i < words.size(); ++i)
      whole[i] = static_cast<std::int32_t>(ids_.glance(words[i]));
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (whole[i] >= 0) {
        ids.push_back(whole[i]);
        continue;
      }
      const std::size_t size_before = ids.size();
      if (for_each_piece(words[i], [&](Piece piece) { ids.push_back(piece.id); })) continue;
      ids.resize(size_before);
      ids.push_back(unknown_);
    }
  });
}

}  // namespace levin::text
