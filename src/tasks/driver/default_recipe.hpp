#pragma once

#include "levin/models/config.hpp"

/// What the default recipes of all tasks share. docs/finetuning.md gives the reasons.
namespace levin::tasks {

inline constexpr int kDefaultLength = 128;

/// Attention costs more for each token of a longer window, and few encoders have learnt to read one.
inline constexpr int kWindowLength = 512;

/// Word embeddings are frozen above this width. They are half of a small encoder's weights, and a table's few
/// words would drift away from all the others. A tiny encoder has little else to learn with.
inline constexpr int kTinyWidth = 128;

inline bool is_tiny(const models::Config& config) { return config.width <= kTinyWidth; }

/// The lower half of a deep, narrow encoder is frozen, which halves the time and costs no accuracy.
inline int default_frozen_layers(const models::Config& config) {
  return !is_tiny(config) && config.width <= 512 && config.layers >= 12 ? config.layers / 2 : 0;
}

/// Narrow models bear higher rates. A tiny one also knows little, and so has far to go.
inline double default_learning_rate(const models::Config& config) {
  if (is_tiny(config)) return 1e-3;
  return config.width <= 512 ? 1e-4 : 5e-5;
}

/// For a task that is far from what an embedding model has learnt. A wide one would be wrecked by more.
inline double high_learning_rate(const models::Config& config) {
  return !is_tiny(config) && config.width <= 512 ? 2e-4 : default_learning_rate(config);
}

}  // namespace levin::tasks
