// The unigram language model (Kudo, 2018): of all ways to cut a word, Viterbi's algorithm finds the
// likeliest.

#include <algorithm>

#include "core/fail.hpp"
#include "text/pipeline/stages.hpp"
#include "text/pipeline/trie.hpp"
#include "text/pipeline/word_model.hpp"

namespace levin::text {
namespace {

constexpr double kUnknownPenalty = 10;

class Unigram final : public WordModel {
 public:
  Unigram(const Description& description, std::span<const std::string> tokens)
      : scores_(description.scores), pieces_(2 * tokens.size()) {
    const formats::JsonObject model = description.model();
    if (model.get("byte_fallback", false)) refuse_setting(model, "Unigram setting", "byte_fallback");
    unknown_ = model.get<int>("unk_id");
    if (scores_.size() != tokens.size() || unknown_ < 0 || unknown_ >= std::ssize(tokens))
      refuse("{}: it needs a score for each token, and an unk_id among them", model.source());
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    // The letters of a role's token, such as "<s>", are text here.
    std::vector<std::string_view> keys(tokens.begin(), tokens.end());
    for (const AddedToken& token : description.added) {
      if (token.id < std::ssize(keys) && std::ranges::count(description.roles, token.content) > 0)
        keys[token.id] = {};
    }
    pieces_.add_all(keys);
  }

  void cut(std::string_view word, std::vector<Piece>& pieces) const override {
    struct Path {
      double score = 0;
      std::uint32_t begin = 0;  // of its last piece
      std::int32_t id = -1;
    };
    std::vector<Path> best(word.size() + 1);  // by their ends
    for (std::size_t begin = 0, next = 0; begin < word.size(); begin = next) {
      next_character(word, next);
      const auto offer = [&](std::int32_t id, std::size_t end, double score) {
        score += best[begin].score;
        if (best[end].id < 0 || score > best[end].score)
          best[end] = {score, static_cast<std::uint32_t>(begin), id};
      };
      bool is_known = false;
      pieces_.for_each_match(word, begin, [&](std::int32_t id, std::size_t end) {
        offer(id, end, scores_[id]);
        is_known = is_known || end == next;
      });
      if (!is_known) offer(unknown_, next, unknown_score_);
    }
    for (auto end = static_cast<std::uint32_t>(word.size()); end > 0; end = best[end].begin) {
      const bool fuses = best[end].id == unknown_ && !pieces.empty() && pieces.back().id == unknown_;
      if (!fuses) pieces.push_back({best[end].id, end});
    }
    std::ranges::reverse(pieces);
  }

 private:
  std::vector<double> scores_;
  Trie pieces_;
  std::int32_t unknown_;
  double unknown_score_;
};

}  // namespace

std::unique_ptr<WordModel> unigram_model(const Description& description,
                                         std::span<const std::string> tokens) {
  return std::make_unique<Unigram>(description, tokens);
}

}  // namespace levin::text
