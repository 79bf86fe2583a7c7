#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "levin/error.hpp"
#include "levin/models/folder.hpp"
#include "levin/run.hpp"

#pragma GCC visibility push(default)

/// What all uses of a model on texts share.
namespace levin::tasks {

/// One text, or a pair. A pair that is too long is trimmed longest first.
struct Text {
  std::string first;
  std::optional<std::string> second;
};

/// A head's outputs for a text, before any softmax or sigmoid.
struct Logits {
  std::vector<float> values;
  bool truncated = false;
};

struct InferenceOptions {
  RunOptions run;
  int sequence_length = 0;  ///< 0 takes the one that the model was trained with, or else all its positions.
  int batch_size = 64;

  /// Is given lines for the user, such as the columns that were chosen.
  std::function<void(const std::string&)> on_message;

  /// A request to stop ends the work with `Interrupted`.
  std::stop_token stop;

  /// `&std::cerr` or `&std::cout`. If that is a terminal, work on a file draws a bar with the time left
  /// there.
  std::ostream* progress = nullptr;

  /// Without it, warnings go to `on_message`.
  WarningSink on_warning;

  /// Whether a question may get no answer. Unless set, it may if the model was trained on such questions.
  std::optional<bool> allow_no_answer;
};

enum class Pooling : std::uint8_t {
  mean,  ///< Of the last layer's states of all tokens, `[CLS]` and `[SEP]` included.
  cls,   ///< The last layer's state of `[CLS]`.
};

}  // namespace levin::tasks

#pragma GCC visibility pop
