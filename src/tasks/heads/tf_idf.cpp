#include "tasks/heads/tf_idf.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/random.hpp"
#include "formats/cells.hpp"
#include "formats/utf8.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::tasks {
namespace {

constexpr std::size_t kHashes = std::size_t{1} << 20U;  // For each of the two parts.

// In lower case, with a space at each end.
std::u32string characters_of(std::string_view text) {
  const std::string folded = formats::folded(text);
  std::u32string characters = U" ";
  for (std::string_view rest = folded; !rest.empty();) {
    const char32_t character = formats::take_character(rest);
    characters += text::has_property(character, text::kWhiteSpace) ? U' ' : character;
  }
  return characters + U' ';
}

template <class Sink>
void hash_words(std::u32string_view characters, const Sink& sink) {
  std::uint64_t previous = 0;
  std::uint64_t word = 0;
  for (const char32_t character : characters) {
    if (text::is_word_character(character)) {
      word = random::draw64(word, character);
    } else if (word != 0) {
      sink(word);
      if (previous != 0) sink(random::draw64(previous, word));
      previous = std::exchange(word, 0);
    }
  }
}

// A run may start or end with a space, but has none inside.
template <class Sink>
void hash_runs(std::u32string_view characters, const Sink& sink) {
  constexpr std::size_t kLongest = 5;
  for (std::size_t start = 0; start < characters.size(); ++start) {
    const std::u32string_view longest = characters.substr(start, kLongest);
    std::uint64_t run = 0;
    for (std::size_t i = 0; i < longest.size(); ++i) {
      run = random::draw64(run, longest[i]);
      sink(run);
      if (i > 0 && longest[i] == U' ') break;
    }
  }
}

}  // namespace

std::vector<SparseVector> TfIdf::fit(std::span<const std::string> texts) {
  ids_.assign(2 * kHashes, -1);
  terms_.clear();
  std::vector<SparseVector> vectors;
  vectors.reserve(texts.size());
  for (const std::string& text : texts) vectors.push_back(count_terms(text, true));

  std::vector<std::int64_t> texts_with(terms_.size());
  for (const SparseVector& vector : vectors) {
    for (const Feature& feature : vector) ++texts_with[feature.id];
  }
  for (std::size_t id = 0; id < terms_.size(); ++id)
    terms_[id].rarity =
        1 + std::log(static_cast<float>(texts.size() + 1) / static_cast<float>(texts_with[id] + 1));
  for (SparseVector& vector : vectors) weigh(vector);
  return vectors;
}

SparseVector TfIdf::transform(std::string_view text) {
  SparseVector vector = count_terms(text, false);
  weigh(vector);
  return vector;
}

SparseVector TfIdf::count_terms(std::string_view text, bool learns) {
  SparseVector counts;
  const auto count = [&](std::uint64_t hash, bool is_word) {
    std::int32_t& id = ids_[hash % kHashes + (is_word ? kHashes : 0)];
    if (id < 0 && learns) {
      id = static_cast<std::int32_t>(terms_.size());
      terms_.push_back({.is_word = is_word});
    }
    if (id >= 0 && terms_[id].count++ == 0) counts.push_back({.id = id});
  };
  const std::u32string characters = characters_of(text);
  hash_words(characters, [&](std::uint64_t hash) { count(hash, true); });
  hash_runs(characters, [&](std::uint64_t hash) { count(hash, false); });
  for (auto& [id, value] : counts) value = static_cast<float>(std::exchange(terms_[id].count, 0));
  counts.shrink_to_fit();
  return counts;
}

void TfIdf::weigh(SparseVector& counts) const {
  float word_squares = 0;
  float run_squares = 0;
  for (auto& [id, value] : counts) {
    value = (1 + std::log(value)) * terms_[id].rarity;
    (terms_[id].is_word ? word_squares : run_squares) += value * value;
  }
  for (auto& [id, value] : counts) value /= std::sqrt(terms_[id].is_word ? word_squares : run_squares);
}

}  // namespace levin::tasks
