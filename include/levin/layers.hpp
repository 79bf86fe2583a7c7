#pragma once

#include <cstdint>
#include <optional>
#include <vector>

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

  Tensor operator()(const TensorArg& x) const { return linear(x, weight, bias); }

  Tensor weight;  ///< [outputs, inputs]
  Tensor bias;    ///< [outputs], or no tensor
};

struct Embedding {
  Embedding(const Scope& scope, std::int64_t count, std::int64_t width,
            Init init = Init::truncated_normal(0.02));

  /// A run refuses ids of the batch that are outside [0, count).
  Tensor operator()(const TensorArg& ids) const;

  Tensor weight;  ///< [count, width]
};

struct LayerNorm {
  LayerNorm(const Scope& scope, std::int64_t width, double epsilon = 1e-5);

  Tensor operator()(const TensorArg& x) const { return layer_norm(x, weight, bias, epsilon); }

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

  /// `x` is [rows, length, width], and `segments` are as in `AttentionOptions`.
  Tensor operator()(const Step& step, const TensorArg& x, const Tensor& segments = {}) const;

  Scope scope;
  SelfAttentionOptions options;
  Linear query;
  Linear key;
  Linear value;
};

struct CrossAttentionOptions {
  int heads = 1;
  std::optional<std::int64_t> memory_width;  ///< Unless set, that of the queries.
  double dropout = 0;                        ///< On the probabilities, in training.
  std::optional<Init> init;
};

/// Attention from one sequence to another, the memory. Like `SelfAttention`, it has no output projection.
struct CrossAttention {
  CrossAttention(const Scope& scope, std::int64_t width, const CrossAttentionOptions& options);

  /// `x` and `memory` are each the batch's tokens [rows, length, ...], or have a row for each example. Each
  /// place of `x` attends to its own example's memory, and the result has the shape of `x`.
  ///
  /// `mask` has the first two axes of `memory`, and is false or zero at the places that are to stay hidden.
  /// Where all of an example's are hidden, the result is zero.
  Tensor operator()(const Step& step, const TensorArg& x, const Tensor& memory,
                    const Tensor& mask = {}) const;

  Scope scope;
  CrossAttentionOptions options;
  Linear query;
  Linear key;
  Linear value;
};

/// The first four are those of `ConvolutionOptions`, and the others those of `LinearOptions`.
struct ConvOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  int groups = 1;
  std::optional<Init> init;
  bool bias = true;
};

struct Conv1d {
  Conv1d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, int kernel,
         const ConvOptions& options = {});

  Tensor operator()(const TensorArg& x) const { return conv1d(x, weight, bias, options); }

  Tensor weight;  ///< [outputs, inputs / groups, kernel]
  Tensor bias;    ///< [outputs], or no tensor
  ConvolutionOptions options;
};

struct Conv2d {
  Conv2d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, PerAxis kernel,
         const ConvOptions& options = {});

  Tensor operator()(const TensorArg& x) const { return conv2d(x, weight, bias, options); }

  Tensor weight;  ///< [outputs, inputs / groups, height, width]
  Tensor bias;    ///< [outputs], or no tensor
  ConvolutionOptions options;
};

/// The first five are those of `TransposedConvolutionOptions`, and the others those of `LinearOptions`.
struct ConvTransposeOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis output_padding = 0;
  PerAxis dilation = 1;
  int groups = 1;
  std::optional<Init> init;
  bool bias = true;
};

struct ConvTranspose1d {
  ConvTranspose1d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, int kernel,
                  const ConvTransposeOptions& options = {});

  Tensor operator()(const TensorArg& x) const { return conv_transpose1d(x, weight, bias, options); }

  Tensor weight;  ///< [inputs, outputs / groups, kernel]
  Tensor bias;    ///< [outputs], or no tensor
  TransposedConvolutionOptions options;
};

struct ConvTranspose2d {
  ConvTranspose2d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, PerAxis kernel,
                  const ConvTransposeOptions& options = {});

  Tensor operator()(const TensorArg& x) const { return conv_transpose2d(x, weight, bias, options); }

  Tensor weight;  ///< [inputs, outputs / groups, height, width]
  Tensor bias;    ///< [outputs], or no tensor
  TransposedConvolutionOptions options;
};

struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  ///< The weight of a batch in the running statistics.
  int axis = 1;           ///< Of the channels. For a batch's tokens [rows, length, channels], it is -1.
};

/// In training it takes the statistics of the whole batch, over all devices and workers, so a batch cannot be
/// computed in parts. Otherwise, and when it is frozen, it takes the running ones.
struct BatchNorm {
  BatchNorm(const Scope& scope, std::int64_t channels, const BatchNormOptions& options = {});

  Tensor operator()(const Step& step, const TensorArg& x) const;

  Tensor weight;
  Tensor bias;
  Tensor running_mean;  ///< These two are among the parameters, but the optimizer leaves them alone.
  Tensor running_var;
  BatchNormOptions options;
};

struct LSTMOptions {
  int layers = 1;
  bool bidirectional = false;
};

/// Each is [sequences, layers * directions, width]: PyTorch's `h` and `c`, with their first two axes swapped.
struct LSTMState {
  Tensor hidden;
  Tensor cell;
};

struct LSTMResult {
  Tensor output;
  LSTMState state;  ///< After each direction's last token.
};

/// Of a batch's tokens, each example is a sequence, and else each row.
struct LSTM {
  LSTM(const Scope& scope, std::int64_t inputs, std::int64_t width, const LSTMOptions& options = {});

  /// From [rows, length, inputs] to the last layer's states [rows, length, directions * width]. Each sequence
  /// starts from zeros.
  Tensor operator()(const TensorArg& x) const { return (*this)(x, {}).output; }

  /// The same from `initial`, with the final state too. A part of `initial` that is left out is zero, and one
  /// that has a single row serves all sequences.
  LSTMResult operator()(const TensorArg& x, const LSTMState& initial) const;

  /// Each has the input, forget, cell and output gates, one after another.
  struct Direction {
    Tensor weight_ih;  ///< [4 * width, inputs]
    Tensor weight_hh;  ///< [4 * width, width]
    Tensor bias_ih;
    Tensor bias_hh;
  };

  std::vector<std::vector<Direction>> layers;
};

/// Dropout in training, and `x` otherwise.
Tensor dropout(const Step& step, const Scope& site, const Tensor& x, double rate);

}  // namespace levin

#pragma GCC visibility pop
