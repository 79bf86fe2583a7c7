#pragma once

#include <cstdint>
#include <optional>

#include "levin/model.hpp"

#pragma GCC visibility push(default)

/// Layers name and shape their parameters as PyTorch does. A layer of your own is a struct like these.
namespace levin {

struct LinearOptions {
  /// Of the weight. Unless set, uniform within 1 / sqrt(inputs). The bias starts at zero.
  std::optional<Init> init;
  bool bias = true;
};

struct Linear {
  Linear(const Scope& scope, std::int64_t inputs, std::int64_t outputs, const LinearOptions& options = {});

  Tensor operator()(const Tensor& x) const { return linear(x, weight, bias); }

  Tensor weight;  ///< [outputs, inputs]
  Tensor bias;    ///< [outputs], or no tensor
};

struct Embedding {
  Embedding(const Scope& scope, std::int64_t count, std::int64_t width,
            Init init = Init::truncated_normal(0.02));

  Tensor operator()(const Tensor& ids) const { return take(weight, ids); }

  Tensor weight;  ///< [count, width]
};

struct LayerNorm {
  LayerNorm(const Scope& scope, std::int64_t width, double epsilon = 1e-5);

  Tensor operator()(const Tensor& x) const { return layer_norm(x, weight, bias, epsilon); }

  Tensor weight;
  Tensor bias;
  double epsilon;
};

struct SelfAttentionOptions {
  int heads = 1;
  bool causal = false;
  double dropout = 0;  ///< On the probabilities, in training.
  std::optional<Init> init;
};

/// Attention over three projections of its input. The output projection is left to the caller, as models
/// differ in where they keep it.
struct SelfAttention {
  SelfAttention(const Scope& scope, std::int64_t width, const SelfAttentionOptions& options);

  /// `x` is [rows, length, width]. For a batch's tokens, pass `batch.segments()`.
  Tensor operator()(const Step& step, const Tensor& x, const Tensor& segments) const;

  Scope scope;
  SelfAttentionOptions options;
  Linear query;
  Linear key;
  Linear value;
};

/// Dropout in training, and `x` otherwise.
Tensor dropout(const Step& step, const Scope& site, const Tensor& x, double rate);

}  // namespace levin

#pragma GCC visibility pop
