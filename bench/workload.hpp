#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "levin/data.hpp"
#include "levin/optimizers.hpp"

namespace bench {

// The figures of workload.py.
inline constexpr std::int32_t kVocabulary = 30522;
inline constexpr int kMaskedPer128 = 20;
inline constexpr int kModernMaskedPer128 = 38;
inline constexpr levin::AdamW kOptimizer{.learning_rate = 1e-4, .epsilon = 1e-6, .weight_decay = 0.01};
inline constexpr levin::Muon kModernOptimizer{.learning_rate = 1e-4, .weight_decay = 0.01};

inline levin::Array random_words(int count, std::mt19937& random) {
  std::vector<std::int32_t> words(count);
  std::ranges::generate(words, [&] { return static_cast<std::int32_t>(random() % kVocabulary); });
  return levin::Array(words);
}

// A full row, so that packing saves Levin no work that the peers do.
inline levin::Example random_example(int length, std::int32_t sentence_label, bool is_modern,
                                     std::mt19937& random) {
  std::vector<std::int32_t> types(length);
  if (!is_modern) std::fill(types.begin() + length / 2, types.end(), 1);
  std::vector<std::int32_t> places(length - 1);
  std::iota(places.begin(), places.end(), 1);
  const int masked = (is_modern ? kModernMaskedPer128 : kMaskedPer128) * length / 128;

  levin::Example example;
  std::sample(places.begin(), places.end(), std::back_inserter(example.target_positions), masked, random);
  example.tokens.emplace("input_ids", random_words(length, random));
  example.tokens.emplace("token_type_ids", levin::Array(types));
  example.targets.emplace("labels", random_words(masked, random));
  if (!is_modern) example.values.emplace("next_sentence_label", levin::Array(sentence_label));
  return example;
}

inline std::vector<levin::Example> random_batch(int rows, int length, bool is_modern = false) {
  std::mt19937 random(0);
  std::vector<levin::Example> batch(rows);
  for (int row = 0; row < rows; ++row) batch[row] = random_example(length, row % 2, is_modern, random);
  return batch;
}

}  // namespace bench
