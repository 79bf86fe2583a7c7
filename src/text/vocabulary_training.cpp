#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <variant>

#include "core/fail.hpp"
#include "levin/corpus.hpp"
#include "text/characters.hpp"
#include "text/corpus_pass.hpp"
#include "text/pair_merger.hpp"
#include "text/words.hpp"

namespace levin {
namespace {

using text::WordTable;

// The vocabulary as it grows.
class TokenList {
 public:
  /// The token's id, whether it is new or not.
  std::int32_t add(const std::string& token) {
    const auto [entry, is_new] = ids_.try_emplace(token, size());
    if (is_new) tokens_.push_back(token);
    return entry->second;
  }

  std::int32_t size() const { return static_cast<std::int32_t>(tokens_.size()); }
  const std::string& operator[](std::int32_t id) const { return tokens_[id]; }
  std::vector<std::string> take() { return std::move(tokens_); }

 private:
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, std::int32_t> ids_;
};

struct Letter {
  char32_t character = 0;
  std::int64_t count = 0;
  bool continues_words = false;
  std::int32_t start_id = -1;  // stays so if the letter is too rare to be kept
  std::int32_t continuation_id = -1;
};

using Alphabet = std::unordered_map<char32_t, Letter>;

TokenList reserve(const std::vector<std::string>& reserved) {
  TokenList tokens;
  for (const std::string& token : reserved) {
    if (token.empty() || std::ranges::any_of(token, text::is_blank) ||
        formats::valid_utf8_prefix(token) < token.size()) {
      refuse("the reserved token \"{}\" is empty, has white space in it or is not UTF-8", token);
    }
    const std::int32_t next_id = tokens.size();
    if (tokens.add(token) != next_id) refuse("the reserved token {} is listed twice", token);
  }
  for (const char* special : {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}) tokens.add(special);
  return tokens;
}

WordTable count_words(const Corpus& corpus, const TokenizerOptions& options) {
  text::CorpusPass pass(corpus, text::text_files(corpus));
  text::Coverage coverage(options);
  pass.sample_into(coverage);
  std::vector<WordTable> counts(pass.threads());
  const auto count_chunk = [&](const text::Chunk& chunk, int thread, std::monostate) {
    chunk.for_each_paragraph([&](std::string_view paragraph, const auto&) {
      text::for_each_word_span(paragraph, options, [&](std::span<const std::string_view> words) {
        for (const std::string_view word : words) {
          if (!text::is_too_long(word)) ++counts[thread][word];
        }
      });
    });
  };
  pass.run<std::monostate>(count_chunk, [](std::monostate) {});
  for (; counts.size() > 1; counts.pop_back()) {
    const WordTable& part = counts.back();
    for (std::size_t index = 0; index < part.size(); ++index)
      counts.front()[part.key(index)] += part.value(index);
  }
  const std::vector<std::string> warnings = coverage.warnings();
  if (counts.front().size() == 0 && !warnings.empty()) refuse("{}", warnings.front());
  if (counts.front().size() == 0) text::refuse_empty(corpus);
  text::warn(corpus, warnings);
  return std::move(counts.front());
}

Alphabet count_letters(const WordTable& words) {
  Alphabet alphabet;
  for (std::size_t index = 0; index < words.size(); ++index) {
    bool is_first = true;
    for (std::string_view rest = words.key(index); !rest.empty(); is_first = false) {
      const char32_t character = formats::take_character(rest);
      Letter& letter = alphabet[character];
      letter.character = character;
      letter.count += words.value(index);
      letter.continues_words = letter.continues_words || !is_first;
    }
  }
  return alphabet;
}

// The letters that make up 99.95% of the text must fit. Rarer ones, which a large corpus has by the thousand,
// are kept only while letters take less than a fifth of the vocabulary.
std::vector<Letter*> choose_letters(Alphabet& alphabet, std::int32_t reserved, std::int32_t size) {
  std::vector<Letter*> letters;
  std::int64_t total = 0;
  for (auto& [character, letter] : alphabet) {
    letters.push_back(&letter);
    total += letter.count;
  }
  std::ranges::sort(letters, {},
                    [](const Letter* letter) { return std::pair(-letter->count, letter->character); });
  const std::int32_t budget = std::min(size - reserved, std::max(size / 5, 256));
  std::int32_t used = 0;
  std::size_t kept = 0;
  for (std::int64_t uncovered = total; kept < letters.size(); uncovered -= letters[kept++]->count) {
    const std::int32_t cost = letters[kept]->continues_words ? 2 : 1;
    if (uncovered * 2000 <= total && used + cost > budget) break;
    used += cost;
  }
  if (reserved + used > size) {
    refuse(
        "a vocabulary of {} tokens is too small: the reserved ones and this text's characters need a size of "
        "{}",
        size, reserved + used);
  }
  letters.resize(kept);
  std::ranges::sort(letters, {}, &Letter::character);
  return letters;
}

void add_letters(const std::vector<Letter*>& letters, TokenList& tokens) {
  const auto spell = [](std::string prefix, const Letter& letter) {
    formats::append_character(letter.character, prefix);
    return prefix;
  };
  for (Letter* letter : letters) letter->start_id = tokens.add(spell("", *letter));
  for (Letter* letter : letters) {
    if (letter->continues_words) letter->continuation_id = tokens.add(spell("##", *letter));
  }
}

// A word with a letter that was not kept is unknown as a whole, so it has no say.
text::PairMerger spell_words(const WordTable& words, const Alphabet& alphabet) {
  text::PairMerger merger;
  std::vector<std::int32_t> symbols;
  for (std::size_t index = 0; index < words.size(); ++index) {
    symbols.clear();
    for (std::string_view rest = words.key(index); !rest.empty();) {
      const Letter& letter = alphabet.at(formats::take_character(rest));
      symbols.push_back(symbols.empty() ? letter.start_id : letter.continuation_id);
    }
    if (std::ranges::min(symbols) >= 0) merger.add_word(symbols, words.value(index));
  }
  return merger;
}

std::int64_t suitable_merges(const WordTable& words) {
  std::int64_t total = 0;
  for (std::size_t index = 0; index < words.size(); ++index) total += words.value(index);
  return std::llround(4 * std::sqrt(static_cast<double>(total)));
}

}  // namespace

Vocabulary train_vocabulary(const Corpus& corpus, const VocabularyOptions& options) {
  if (options.size <= 0) refuse("the size of a vocabulary must be positive, not {}", options.size);
  TokenList tokens = reserve(options.reserved_tokens);
  const WordTable words = count_words(corpus, options.tokenizer);
  Alphabet alphabet = count_letters(words);
  add_letters(choose_letters(alphabet, tokens.size(), options.size), tokens);
  text::PairMerger merger = spell_words(words, alphabet);
  const std::int64_t suitable = options.suits_corpus ? tokens.size() + suitable_merges(words) : options.size;
  while (tokens.size() < std::min<std::int64_t>(options.size, suitable)) {
    text::check_stop(corpus);
    const auto pair = merger.best_pair();
    if (!pair) break;
    merger.merge(*pair, tokens.add(tokens[pair->left] + tokens[pair->right].substr(2)));
  }
  return Vocabulary(tokens.take());
}

}  // namespace levin
