#pragma once

#include <cstdint>
#include <string_view>

#pragma GCC visibility push(default)

namespace levin::bert {

/// The shape of a BERT encoder. The defaults are BERT-base.
struct Config {
  std::int32_t vocabulary_size = 30522;
  int layers = 12;
  int width = 768;
  int heads = 12;
  int inner_width = 3072;
  int max_positions = 512;
  int token_types = 2;
  double dropout = 0.1;
  double attention_dropout = 0.1;
  double layer_norm_epsilon = 1e-12;
  double initializer_range = 0.02;  ///< The standard deviation of new weights.

  /// `size` is "tiny", "mini", "small", "medium", "base" or "large".
  static Config of_size(std::string_view size, std::int32_t vocabulary_size = 30522);

  /// Throws `InputError` unless a model can have this shape.
  void check() const;

  friend bool operator==(const Config&, const Config&) = default;
};

}  // namespace levin::bert

#pragma GCC visibility pop
