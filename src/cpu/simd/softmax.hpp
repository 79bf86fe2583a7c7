#pragma once

#include <cstdint>

/// The softmaxes between the products of attention and of the vocabulary head. Every array here is padded
/// to a multiple of `kWidestVector`.
namespace levin::cpu::simd {

/// The scores of one query.
struct AttentionRow {
  /// The first `visible` of the `keys` count. The others get probability zero.
  std::int64_t keys;
  std::int64_t visible;
  float score_scale;
  std::uint32_t dropout_seed;
  std::uint32_t dropout_threshold;
  float dropout_scale;
  const std::uint32_t* token_keys;
  bool round_to_bf16;
};

/// Turns scores into probabilities after dropout. Where `of_probabilities` is given, it turns that cotangent
/// into the scores' as well.
void attention_softmax(const AttentionRow& row, float* scores, float* of_probabilities);

/// The same probabilities for many queries, each of which sees all keys, without dropout.
struct ScoreBlock {
  float* scores;
  std::int64_t row_stride;
  std::int64_t queries;
  std::int64_t keys;
  float scale;
  /// For a product in pairs: each row then starts with its probabilities in `bf16`, and zeros up to a vector.
  bool narrows;
};

void plain_softmax(const ScoreBlock& block);

/// Logits without their bias: a row for each of some classes, and a column for each example. So the softmax
/// runs down the columns and needs no work across lanes.
struct LogitTile {
  float* values;
  std::int64_t row_stride;
  std::int32_t first_class;
  std::int32_t classes;
  std::int64_t examples;
  const std::int32_t* labels;
  /// For products in pairs. Exponentials are then kept in `bf16`, two classes in a row, and each row of the
  /// gradient starts with its values in `bf16`.
  bool in_pairs;
};

/// For each example, over the classes seen so far.
struct RunningSoftmax {
  float* peak;
  /// The sum of exp(logit - peak).
  float* total;
  std::int32_t* best_class;
  float* label_logit;
};

/// Folds a tile into `running`. Writes exp(logit - new peak) to `exponentials`, with the tile's stride,
/// unless that is null; and the new peaks to `tile_peak`.
void fold_logits(const LogitTile& tile, const float* bias, const RunningSoftmax& running, float* exponentials,
                 float* tile_peak);

/// What `fold_logits` wrote for a tile, and what is known once all tiles are in.
struct FinishedSoftmax {
  const float* exponentials;
  /// Used up.
  float* tile_peak;
  const float* log_total;
  const float* cotangent;
  bool round_to_bf16;
};

/// Fills the tile with the gradient of the logits, and adds each row's sum to `of_bias`.
void logit_gradients(const LogitTile& tile, const FinishedSoftmax& softmax, float* of_bias);

}  // namespace levin::cpu::simd
