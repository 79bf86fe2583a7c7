#include "tasks/distillation/similar_words.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "formats/cells.hpp"
#include "formats/utf8.hpp"
#include "models/family.hpp"
#include "tasks/heads/dot_products.hpp"
#include "tasks/spans/code_points.hpp"
#include "text/characters.hpp"

namespace levin::tasks {
namespace {

// Nothing for a part of a word, a mark or a token such as "[unused1]".
std::optional<SimilarWord> as_word(std::int32_t id, const Tokenizer& tokenizer) {
  if (tokenizer.special().contains(id)) return std::nullopt;
  const std::string letters(formats::trimmed(tokenizer.decode({&id, 1})));
  if (letters.empty()) return std::nullopt;
  const char32_t first = CodePoints(letters).at(0);
  if (text::classify(first) == text::CharacterClass::punctuation) return std::nullopt;
  if (tokenizer.continues_word(id) && !stands_alone(first)) return std::nullopt;
  return SimilarWord{id, letters};
}

}  // namespace

std::map<std::int32_t, std::vector<SimilarWord>> similar_words(std::span<const std::int32_t> ids,
                                                               const models::SavedModel& model,
                                                               const InferenceOptions& options) {
  constexpr std::size_t kNearest = 20;
  std::set<std::int32_t> candidates(ids.begin(), ids.end());
  const std::set<std::int32_t> wanted = candidates;
  for (std::int32_t id = 0; id < std::min(kCommonIds, model.tokenizer.vocabulary().size()); ++id)
    candidates.insert(id);
  std::vector<SimilarWord> words;
  std::vector<std::size_t> queries;
  for (const std::int32_t id : candidates) {
    std::optional<SimilarWord> word = as_word(id, model.tokenizer);
    if (word && wanted.contains(id)) queries.push_back(words.size());
    if (word) words.push_back(*std::move(word));
  }
  if (queries.empty()) return {};

  const Array& table = model.weights.at(family_of(model.config).names.word_embeddings);
  const auto width = static_cast<std::size_t>(table.shape()[1]);
  Matrix vectors(words.size(), width);
  for (std::size_t row = 0; row < words.size(); ++row)
    std::ranges::copy(table.values<float>().subspan(words[row].id * width, width), vectors[row].begin());
  vectors.centre();
  vectors.normalize();

  std::map<std::int32_t, std::vector<SimilarWord>> similar;
  std::vector<std::size_t> order(words.size());
  const auto keep_nearest = [&](std::size_t query, std::span<const float> products) {
    std::iota(order.begin(), order.end(), 0);
    const std::span nearest = std::span(order).first(std::min(kNearest + 1, order.size()));
    std::ranges::partial_sort(order, order.begin() + std::ssize(nearest), std::greater(),
                              [&](std::size_t row) { return products[row]; });
    for (const std::size_t row : nearest) {
      if (row != queries[query]) similar[words[queries[query]].id].push_back(words[row]);
    }
  };
  dot_products(vectors.rows_at(queries), vectors, options.run.accelerator.threads, options.stop,
               keep_nearest);
  return similar;
}

}  // namespace levin::tasks
