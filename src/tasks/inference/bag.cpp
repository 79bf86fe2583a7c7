#include "tasks/inference/bag.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/mapped_array.hpp"
#include "core/numbers.hpp"
#include "models/family.hpp"
#include "models/static.hpp"
#include "tasks/heads/matrix.hpp"

namespace levin::tasks {
namespace {

constexpr std::size_t kBlock = 32;
constexpr std::size_t kLine = 16;  // Floats in a line of the cache.

using Lanes = float __attribute__((vector_size(16), aligned(4), may_alias));
constexpr std::size_t kLanes = sizeof(Lanes) / sizeof(float);

// Sets `sum` to the sum of `row_at(index) * factor_at(index)` over `count` rows. A block of columns stays in
// vector registers through all the rows, which GCC does not manage for plain floats.
template <class Row, class Factor>
void sum_rows(std::size_t count, const Row& row_at, const Factor& factor_at, std::span<float> sum) {
  std::size_t done = 0;
  for (; done + kBlock <= sum.size(); done += kBlock) {
    Lanes block[kBlock / kLanes]{};
    for (std::size_t index = 0; index < count; ++index) {
      const auto* const row = reinterpret_cast<const Lanes*>(row_at(index) + done);
#pragma GCC unroll 8
      for (std::size_t part = 0; part < kBlock / kLanes; ++part) block[part] += row[part] * factor_at(index);
    }
    std::memcpy(&sum[done], block, sizeof block);
  }
  for (; done < sum.size(); ++done) {
    sum[done] = 0;
    for (std::size_t index = 0; index < count; ++index) sum[done] += row_at(index)[done] * factor_at(index);
  }
}

void apply_layer_norm(std::span<float> x, double epsilon) {
  const auto count = static_cast<float>(x.size());
  const float mean = std::reduce(x.begin(), x.end()) / count;
  for (float& value : x) value -= mean;
  const float scale = 1 / std::sqrt(dot(x, x) / count + static_cast<float>(epsilon));
  for (float& value : x) value *= scale;
}

}  // namespace

Bag::Dense::Dense(const NamedArrays& weights, const std::string& scope) {
  if (!weights.contains(scope + ".weight") || !weights.contains(scope + ".bias")) return;
  const std::span rows = weights.at(scope + ".weight").values<float>();
  const std::span offsets = weights.at(scope + ".bias").values<float>();
  bias.assign(offsets.begin(), offsets.end());
  if (bias.empty()) return;
  const std::size_t inputs = rows.size() / bias.size();
  stride = divide_up(bias.size(), kBlock) * kBlock;
  columns.resize(inputs * stride);
  for (std::size_t output = 0; output < bias.size(); ++output) {
    for (std::size_t input = 0; input < inputs; ++input)
      columns[input * stride + output] = rows[output * inputs + input];
  }
}

std::vector<float> Bag::Dense::operator()(std::span<const float> x) const {
  std::vector<float> y(stride);
  sum_rows(
      x.size(), [&](std::size_t input) { return &columns[input * stride]; },
      [&](std::size_t input) { return x[input]; }, y);
  y.resize(bias.size());
  std::ranges::transform(y, bias, y.begin(), std::plus());
  return y;
}

Bag::Bag(const models::SavedModel& model)
    : config_(model.config),
      words_(model.weights.at(models::kStaticWords)),
      bigrams_(config_.bigrams > 0 ? model.weights.at(models::kStaticBigrams) : Array()),
      hidden_(model.weights, models::kStaticHidden),
      head_(model.weights, family_of(config_).names.classifier) {}

void Bag::expect_whole() const { levin::expect_whole(words_); }

std::vector<float> Bag::mean(std::span<const std::int32_t> ids) const {
  const std::size_t width = config_.width;
  std::vector<const float*> rows;
  rows.reserve(2 * ids.size());
  // The tables are far larger than the cache, so all rows are asked for before any is needed.
  const auto add_row = [&](const float* table, std::size_t index) {
    const float* const row = rows.emplace_back(table + index * width);
    for (std::size_t column = 0; column < width; column += kLine) __builtin_prefetch(row + column);
  };
  const auto* const words = reinterpret_cast<const float*>(words_.bytes().data());
  const auto* const bigrams = reinterpret_cast<const float*>(bigrams_.bytes().data());
  for (std::int32_t before = 0; const std::int32_t id : ids) {
    add_row(words, id);
    if (config_.bigrams > 0)
      add_row(bigrams, models::bigram_row(std::exchange(before, id), id, config_.bigrams));
  }
  std::vector<float> mean(width);
  sum_rows(
      rows.size(), [&](std::size_t row) { return rows[row]; }, [](std::size_t) { return 1.0F; }, mean);
  for (const float share = 1 / static_cast<float>(ids.size()); float& value : mean) value *= share;
  return mean;
}

std::vector<float> Bag::outputs(std::span<const std::int32_t> ids, bool features) const {
  std::vector<float> normed = mean(ids);
  apply_layer_norm(normed, config_.layer_norm_epsilon);
  std::vector<float> hidden = hidden_(normed);
  std::ranges::transform(normed, hidden, hidden.begin(),
                         [](float x, float y) { return x + std::max(y, 0.0F); });

  std::vector<float> outputs = head_(hidden);
  if (!features) return outputs;
  outputs.reserve(outputs.size() + hidden.size() + normed.size());
  outputs.insert(outputs.end(), hidden.begin(), hidden.end());
  outputs.insert(outputs.end(), normed.begin(), normed.end());
  return outputs;
}

}  // namespace levin::tasks
