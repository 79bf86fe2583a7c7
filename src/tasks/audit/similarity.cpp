#include "tasks/audit/similarity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/heads/tf_idf.hpp"
#include "tasks/tables/fields.hpp"

namespace levin::tasks {
namespace {

// Where each row lies along the direction in which the rows vary most, which the power method finds.
std::vector<float> principal_component(Matrix rows) {
  constexpr int kRounds = 10;
  rows.centre();
  std::vector<float> places(rows.rows());
  places.front() = 1;
  for (int round = 0; round < kRounds; ++round) {
    Matrix direction(1, rows.columns());
    for (std::size_t i = 0; i < rows.rows(); ++i) add_scaled(direction[0], places[i], rows[i]);
    direction.normalize();
    for (std::size_t i = 0; i < rows.rows(); ++i) places[i] = dot(rows[i], direction[0]);
  }
  return places;
}

void divide(const Matrix& vectors, Indices rows, std::size_t most, std::vector<Indices>& blocks) {
  if (rows.size() <= most) {
    std::ranges::sort(rows);
    return blocks.push_back(std::move(rows));
  }
  const std::vector<float> places = principal_component(vectors.rows_at(rows));
  std::vector<std::pair<float, std::size_t>> order;
  order.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) order.emplace_back(places[i], rows[i]);
  std::ranges::sort(order);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = order[i].second;
  const auto middle = rows.begin() + std::ssize(rows) / 2;
  divide(vectors, {rows.begin(), middle}, most, blocks);
  divide(vectors, {middle, rows.end()}, most, blocks);
}

// A byte of text has up to five features, so a very long text gives only its two ends.
std::string words_of(const Text& text) {
  constexpr std::size_t kBytesOfAnEnd = 5000;
  std::string whole = as_one_string(text);
  if (whole.size() > 2 * kBytesOfAnEnd) whole.replace(kBytesOfAnEnd, whole.size() - 2 * kBytesOfAnEnd, " ");
  return whole;
}

}  // namespace

std::vector<Indices> blocks_of(const Matrix& vectors, std::size_t most) {
  Indices rows(vectors.rows());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<Indices> blocks;
  divide(vectors, std::move(rows), most, blocks);
  return blocks;
}

Matrix word_cosines(std::span<const Text* const> texts, ThreadPool& threads) {
  std::vector<std::string> words;
  for (const Text* text : texts) words.push_back(words_of(*text));
  TfIdf tf_idf;
  const std::vector<SparseVector> vectors = tf_idf.fit(words);
  std::vector<SparseVector> by_term(tf_idf.size());  // Their ids are those of texts.
  for (std::int32_t text = 0; text < std::ssize(vectors); ++text) {
    // A vector has two parts of length 1.
    for (const auto& [term, value] : vectors[text]) by_term[term].push_back({text, value / 2});
  }
  Matrix cosines(texts.size(), texts.size());
  threads.for_each(std::ssize(texts), [&](std::int64_t text, int /*thread*/) {
    const std::span sums = cosines[text];
    for (const auto& [term, value] : vectors[text]) {
      for (const auto& [other, its_value] : by_term[term]) {
        if (other > text) break;
        sums[other] += value * its_value;
      }
    }
  });
  cosines.mirror();
  return cosines;
}

// Two pairs may share a long text, and many rows a template, and still differ in what matters.
Indices originals_of(std::span<const Text* const> texts, const Matrix& word_cosines) {
  constexpr float kLeastCosine = 0.9F;
  constexpr int kRowsOfATemplate = 10;
  const auto is_near = [](float cosine) { return cosine >= kLeastCosine; };
  Indices originals(texts.size());
  std::iota(originals.begin(), originals.end(), 0);
  for (std::size_t text = 0; text < texts.size(); ++text) {
    if (texts[text]->second || std::ranges::count_if(word_cosines[text], is_near) >= kRowsOfATemplate)
      continue;
    const std::span earlier = word_cosines[text].first(text);
    const auto found = std::ranges::find_if(earlier, is_near);
    if (found != earlier.end()) originals[text] = originals[found - earlier.begin()];
  }
  return originals;
}

std::vector<float> remoteness_of(const Matrix& vectors, ThreadPool& threads) {
  constexpr std::ptrdiff_t kNeighbours = 10;
  constexpr std::size_t kLeastTexts = 40;
  constexpr float kUpperQuartile = 0.6745F;  // Of a normal distribution.
  constexpr float kLeastSpread = 0.02F;      // As a share of the usual distance.
  std::vector<float> distances(vectors.rows());
  if (vectors.rows() < kLeastTexts) return distances;
  Matrix cosines = gram(vectors, threads);
  for (std::size_t text = 0; text < vectors.rows(); ++text) {
    const std::span row = cosines[text];
    row[text] = -1;
    std::ranges::partial_sort(row, row.begin() + kNeighbours, std::greater());
    for (const float cosine : row.first(kNeighbours))
      distances[text] += std::sqrt(std::max(1 - cosine, 0.0F));
  }
  std::vector<float> sorted = distances;
  std::ranges::sort(sorted);
  const float median = sorted[sorted.size() / 2];
  const float spread =
      std::max((sorted[3 * sorted.size() / 4] - median) / kUpperQuartile, kLeastSpread * median);
  for (float& distance : distances) distance = spread > 0 ? (distance - median) / spread : 0;
  return distances;
}

}  // namespace levin::tasks
