#include "tasks/distillation/text_maker.hpp"

#include <algorithm>

#include "core/random.hpp"

namespace levin::tasks {

class TextMaker::Draws {
 public:
  explicit Draws(std::uint64_t seed) : seed_(seed) {}

  std::size_t below(std::size_t end) { return random::draw64(seed_, count_++) % end; }
  std::size_t between(std::size_t least, std::size_t most) { return least + below(most - least + 1); }
  bool chance(double share) { return static_cast<double>(below(1000)) < 1000 * share; }

  template <class Items>
  const auto& among(const Items& items) {
    return items[below(items.size())];
  }

  /// A run of at least `least` words, if there are so many, and at most `most`.
  Words part_of(const Words& words, std::size_t least, std::size_t most) {
    const std::size_t count = between(std::min(least, words.size()), std::min(most, words.size()));
    const std::span part = std::span(words).subspan(below(words.size() - count + 1), count);
    return {part.begin(), part.end()};
  }

 private:
  std::uint64_t seed_;
  std::uint64_t count_ = 0;
};

TextMaker::TextMaker(std::span<const WordRow> sources, const models::SavedModel& teacher,
                     const InferenceOptions& options)
    : sources_(sources) {
  constexpr std::size_t kMostIds = 10'000;
  for (const WordRow& row : sources) {
    for (const TextWord& word : row.first) words_.push_back(&word);
    if (!row.second) continue;
    for (const TextWord& word : *row.second) {
      words_.push_back(&word);
      seconds_[word.first_id].push_back(&*row.second);
    }
  }
  std::map<std::int32_t, std::int64_t> counts;
  for (const TextWord* word : words_) {
    if (word->tokens == 1) ++counts[word->first_id];
  }
  std::vector<std::int32_t> ids;
  ids.reserve(counts.size());
  for (const auto& [id, count] : counts) ids.push_back(id);
  std::ranges::stable_sort(ids, std::greater(), [&](std::int32_t id) { return counts[id]; });
  ids.resize(std::min(ids.size(), kMostIds));
  similar_ = similar_words(ids, teacher, options);
}

const WordRow& TextMaker::any_row(Draws& draws) const { return draws.among(sources_); }

WordRow TextMaker::make(std::uint64_t seed) const {
  Draws draws(seed);
  const WordRow& row = any_row(draws);
  const WordRow& other = any_row(draws);
  if (!row.second) return {varied(row.first, other.first, draws)};
  WordRow pair{row.first, draws.chance(0.4) ? related_second(row.first, draws) : *row.second};
  // One text of a pair stays as it is, so that the two often still belong together.
  if (draws.chance(0.5)) {
    pair.first = varied(pair.first, other.first, draws);
  } else {
    pair.second = varied(*pair.second, other.second.value_or(other.first), draws);
  }
  return pair;
}

// One that shares a rare word with `first` is harder to tell from the right one than any other is.
const Words& TextMaker::related_second(const Words& first, Draws& draws) const {
  const std::vector<const Words*>* fewest = nullptr;
  for (int tries = 0; tries < 3 && !first.empty(); ++tries) {
    const auto found = seconds_.find(draws.among(first).first_id);
    if (found != seconds_.end() && (fewest == nullptr || found->second.size() < fewest->size()))
      fewest = &found->second;
  }
  if (fewest != nullptr) return *draws.among(*fewest);
  const WordRow& row = any_row(draws);
  return row.second ? *row.second : row.first;
}

Words TextMaker::varied(Words words, const Words& other, Draws& draws) const {
  // Short texts teach more for each token, as each has a target of its own.
  constexpr std::size_t kShort = 48;
  if (words.size() > kShort && draws.chance(0.8)) words = draws.part_of(words, 8, kShort);
  if (draws.chance(0.25)) {
    words = draws.part_of(words, 2, words.size());
  } else if (draws.chance(0.35) && !words.empty() && !other.empty()) {
    const std::size_t length = words.size();
    words.resize(draws.between(1, length));
    const auto taken = static_cast<std::ptrdiff_t>(draws.between(1, std::min(other.size(), length)));
    words.insert(words.end(), other.end() - taken, other.end());
  }
  Words kept;
  for (TextWord word : words) {
    if (draws.chance(0.05)) continue;
    exchange(word, draws);
    kept.push_back(word);
  }
  return kept;
}

void TextMaker::exchange(TextWord& word, Draws& draws) const {
  if (draws.chance(0.08)) {
    word = *draws.among(words_);
    if (!draws.chance(0.5)) return;
  } else if (!draws.chance(0.2)) {
    return;
  }
  const auto found = word.tokens == 1 ? similar_.find(word.first_id) : similar_.end();
  if (found == similar_.end()) return;
  const SimilarWord& similar = draws.among(found->second);
  word.letters = similar.letters;
  word.first_id = similar.id;
}

}  // namespace levin::tasks
