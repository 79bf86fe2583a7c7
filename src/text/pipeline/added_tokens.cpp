#include "text/pipeline/added_tokens.hpp"

#include "text/characters.hpp"

namespace levin::text {
namespace {

std::size_t opening(char first, char second) {
  return static_cast<std::size_t>(static_cast<std::uint8_t>(first)) << 8U | static_cast<std::uint8_t>(second);
}

}  // namespace

void TokenFinder::add(std::string_view spelling, const AddedToken& token) {
  if (spelling.empty()) return;
  spellings_.add(spelling, static_cast<std::int32_t>(tokens_.size()));
  tokens_.push_back(token);
  for (int second = 0; second < 256; ++second)
    openings_.set(opening(spelling[0], spelling.size() > 1 ? spelling[1] : static_cast<char>(second)));
}

std::optional<TokenFinder::Match> TokenFinder::find(std::string_view text, std::size_t from) const {
  if (empty()) return std::nullopt;
  for (std::size_t begin = from; begin < text.size(); ++begin) {
    if (!openings_[opening(text[begin], text[std::min(begin + 1, text.size() - 1)])]) continue;
    const AddedToken* token = nullptr;
    std::size_t end = 0;
    spellings_.for_each_match(text, begin, [&](std::int32_t index, std::size_t match_end) {
      token = &tokens_[index];
      end = match_end;
    });
    if (token == nullptr) continue;
    if (token->single_word && (is_word_character(last_character(text.substr(0, begin))) ||
                               is_word_character(first_character(text.substr(end))))) {
      begin = end - 1;
      continue;
    }
    return Match{token->id, begin - (token->lstrip ? trailing_space(text.substr(from, begin - from)) : 0),
                 end + (token->rstrip ? leading_space(text.substr(end)) : 0)};
  }
  return std::nullopt;
}

}  // namespace levin::text
