#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "levin/model.hpp"

#pragma GCC visibility push(default)

namespace levin {

struct OnnxOptions {
  /// A name for each tensor that `forward` returns. Without any they are "output", or "output_0" and so on.
  std::vector<std::string> output_names;

  /// Stores the weights of products, but for the last one on the way to an output, and large tables in 8
  /// bits.
  bool int8 = false;

  /// Fields that are always 0, and so need no input.
  std::vector<std::string> zero_fields;

  /// If above 0, an example with more tokens is an error in ONNX Runtime.
  int max_length = 0;

  /// Puts the weights in a second file, whose name has "_data" at its end. Weights of over 2 GB always go
  /// there.
  bool external_data = false;
};

/// What was written.
struct OnnxModel {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::filesystem::path> files;
};

/// Writes the model's `forward`, with its current weights, as an ONNX file in which batch and length are
/// free.
///
/// Of `example`, only the fields' names, types and shapes count. Each field that the model reads is an input:
/// [batch, ...] for a value, and [batch, length, ...] for tokens, with one example to a row. With tokens
/// comes "attention_mask", which is 1 at a token and 0 at the padding before or after. Every token counts as
/// a target. Integers go in and out as `int64`.
///
/// Throws `InputError` for a model that draws random numbers, or whose operations or constants change with
/// the size of its batch.
OnnxModel export_onnx(const Model& model, const Example& example, const std::filesystem::path& file,
                      const OnnxOptions& options = {});

}  // namespace levin

#pragma GCC visibility pop
