// Takes one text through the stages of a pipeline.

#include <algorithm>

#include "core/fail.hpp"
#include "formats/utf8.hpp"
#include "text/pipeline/byte_level.hpp"
#include "text/pipeline/wordpiece.hpp"
#include "text/pipeline/workspace.hpp"

namespace levin::text {
namespace {

constexpr std::size_t kLongestText = std::size_t{1} << 26;
constexpr std::size_t kLongestKnownWord = 48;
constexpr std::size_t kMostKnownWords = std::size_t{1} << 17;

// Calls `on_text` with each stretch that is not empty, and `on_token` with each match between them.
template <class OnText, class OnToken>
void split(AlignedText input, const TokenFinder& finder, OnText on_text, OnToken on_token) {
  std::size_t done = 0;
  while (const auto match = finder.find(input.text, done)) {
    if (match->begin > done) on_text(input.part(done, match->begin));
    on_token(match->id, input.part(match->begin, match->end));
    done = match->end;
  }
  if (done < input.text.size()) on_text(input.part(done, input.text.size()));
}

// Leaves out bytes that are not UTF-8. Each counts as a code point.
AlignedText aligned(std::string_view text, bool with_origins, std::string& valid,
                    std::vector<Range>& origins) {
  if (!with_origins && formats::valid_utf8_prefix(text) == text.size()) return {text};
  valid.clear();
  origins.clear();
  for (std::uint32_t index = 0; !text.empty(); ++index) {
    const std::string_view before = text;
    const bool is_bad =
        formats::take_character(text) == formats::kReplacementCharacter && before.size() - text.size() == 1;
    if (!is_bad) valid += before.substr(0, before.size() - text.size());
    if (with_origins) origins.resize(valid.size(), {index, index + 1});
  }
  return {valid, with_origins ? origins.data() : nullptr};
}

}  // namespace

class Pipeline::Pass {
 public:
  /// It adds to `tokens` if that is given, and else to `ids`.
  Pass(const Pipeline& pipeline, std::vector<std::int32_t>* ids, std::vector<Token>* tokens)
      : pipeline_(pipeline), ids_(ids), tokens_(tokens) {}

  void run(std::string_view text, RoleTokens roles) {
    if (text.size() > kLongestText)
      refuse("a text has {} bytes, and the limit is {}", text.size(), kLongestText);
    work_ = pipeline_.borrow();
    const Finders& finders = pipeline_.finders(roles);
    const auto on_token = [&](std::int32_t id, AlignedText match) { add(id, match, match.text); };
    const auto on_text = [&](AlignedText raw) {
      if (tokens_ == nullptr && pipeline_.has_berts_stages_ && finders.normalized.empty())
        return pipeline_.wordpiece_->append_bert_ids(raw.text, pipeline_.options(), *ids_);
      split(
          pipeline_.normalization_.apply(raw, work_->normalized), finders.normalized,
          [&](AlignedText normal) { add_words(normal); }, on_token);
    };
    const bool with_origins = tokens_ != nullptr || pipeline_.pre_tokenization_.needs_origins;
    split(aligned(text, with_origins, work_->valid, work_->origins), finders.raw, on_text, on_token);
    // A long text would leave its memory behind.
    if (text.size() < std::size_t{1} << 20) pipeline_.give_back(std::move(work_));
  }

 private:
  void add_words(AlignedText text) {
    Words* words = work_->words.data();
    Words* finer = words + 1;
    words->all = text;
    words->ranges = {{0, static_cast<std::uint32_t>(text.text.size())}};
    for (Rewriter* rewriter = work_->rewritten.data();
         const PreTokenizer& stage : pipeline_.pre_tokenization_.stages) {
      finer->all = words->all;
      finer->ranges.clear();
      stage(*words, *finer, *rewriter++);
      std::swap(words, finer);
    }
    const std::string_view all = words->all.text;
    for (const Range word : words->ranges) {
      const bool is_padded = all.size() - word.begin >= WordTable::kPadding;
      std::uint32_t begin = word.begin;
      for (const Piece piece : pieces_of({&all[word.begin], word.end - word.begin}, is_padded)) {
        if (tokens_ == nullptr) {
          ids_->push_back(piece.id);
          continue;
        }
        // A piece is empty only if the model dropped a byte before it.
        const std::uint32_t end = std::max(word.begin + piece.end, begin + 1);
        add(piece.id, words->all.part(begin, end), pipeline_.vocabulary_.token(piece.id));
        begin = std::min(end, word.end - 1);
      }
    }
  }

  std::span<const Piece> pieces_of(std::string_view word, bool is_padded) {
    Workspace& work = *work_;
    if (word.size() > kLongestKnownWord) return cut(word);
    std::array<char, WordTable::kPadding> short_word{};
    if (!is_padded) word = {short_word.data(), word.copy(short_word.data(), short_word.size())};
    if (const std::int64_t* known = work.known.find(word))
      return std::span(work.known_pieces).subspan(*known / 256, *known % 256);

    const std::span pieces = cut(word);
    if (work.known.size() == kMostKnownWords) {
      work.known = {};
      work.known_pieces.clear();
    }
    work.known[word] = 256 * std::ssize(work.known_pieces) + std::ssize(pieces);
    work.known_pieces.insert(work.known_pieces.end(), pieces.begin(), pieces.end());
    return pieces;
  }

  std::span<const Piece> cut(std::string_view word) {
    const bool byte_level = pipeline_.pre_tokenization_.byte_level;
    std::string& spelled = work_->word;
    spelled.clear();
    byte_level ? append_in_byte_alphabet(word, spelled) : void(spelled = word);
    const std::size_t size = spelled.size();
    spelled.append(WordTable::kPadding, '\0');
    work_->pieces.clear();
    pipeline_.model_->cut({spelled.data(), size}, work_->pieces);
    if (byte_level) {
      std::size_t at = 0;
      for (std::uint32_t bytes = 0; Piece & piece : work_->pieces) {
        for (; at < piece.end; ++bytes) next_character(spelled, at);
        piece.end = bytes;
      }
    }
    return work_->pieces;
  }

  void add(std::int32_t id, AlignedText source, std::string_view spelling) {
    if (tokens_ == nullptr) return ids_->push_back(id);
    const Range origin = source.origin();
    Token token{id, static_cast<std::int32_t>(origin.begin), static_cast<std::int32_t>(origin.end)};
    if (pipeline_.template_.trims_offsets) trim(token, spelling);
    tokens_->push_back(token);
  }

  void trim(Token& token, std::string_view spelling) const {
    int leading = 0;
    int trailing = 0;
    for (bool is_blank = true; !spelling.empty();) {
      const bool is_space = spelling.starts_with(kByteLevelSpace);
      const bool counts = has_property(formats::take_character(spelling), kWhiteSpace) || is_space;
      is_blank = is_blank && counts;
      leading += is_blank ? 1 : 0;
      trailing = counts ? trailing + 1 : 0;
    }
    if (leading == 1 && pipeline_.template_.spares_first_space && (tokens_->empty() || token.start == 0))
      leading = 0;
    token.start = std::min(token.start + leading, token.end);
    if (token.end >= trailing) token.end = std::max(token.end - trailing, token.start);
  }

  const Pipeline& pipeline_;
  std::vector<std::int32_t>* ids_;
  std::vector<Token>* tokens_;
  std::unique_ptr<Workspace> work_;
};

void Pipeline::append(std::string_view text, RoleTokens roles, std::vector<std::int32_t>& ids) const {
  const Finders& sought = finders(roles);
  // Most of BERT's texts need no workspace, and so no lock. Its special tokens all start with a bracket.
  const bool has_no_added = (sought.raw.empty() && sought.normalized.empty()) ||
                            (adds_only_brackets_ && text.find('[') == std::string_view::npos);
  if (has_berts_stages_ && has_no_added) return wordpiece_->append_bert_ids(text, options(), ids);
  Pass(*this, &ids, nullptr).run(text, roles);
}

std::vector<Token> Pipeline::locate(std::string_view text, RoleTokens roles) const {
  std::vector<Token> tokens;
  Pass(*this, nullptr, &tokens).run(text, roles);
  return tokens;
}

std::unique_ptr<Pipeline::Workspace> Pipeline::borrow() const {
  const std::lock_guard lock(mutex_);
  if (idle_.empty())
    return std::make_unique<Workspace>(normalization_.stages.size(), pre_tokenization_.stages.size());
  std::unique_ptr<Workspace> workspace = std::move(idle_.back());
  idle_.pop_back();
  return workspace;
}

void Pipeline::give_back(std::unique_ptr<Workspace> workspace) const {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(workspace));
}

}  // namespace levin::text
