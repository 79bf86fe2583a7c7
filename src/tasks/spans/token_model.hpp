#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "levin/models/encoder.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/windows.hpp"

namespace levin::tasks {

/// An encoder with a linear layer on each token: transformers' `AutoModelForTokenClassification`, or with two
/// outputs its `AutoModelForQuestionAnswering`.
class TokenModel {
 public:
  /// `head` is the scope of that layer.
  TokenModel(const Scope& root, const models::Config& config, const std::string& head, int outputs,
             double head_dropout = 0);

  static TokenModel load(const models::SavedModel& saved, const std::string& head, int outputs);

  /// [rows, length, outputs]
  Tensor forward(Step& step, const Batch& batch) const { return outputs_of(step, encoder_(step, batch)); }
  Tensor outputs_of(Step& step, const Tensor& states) const;

 private:
  models::Encoder encoder_;
  std::function<Tensor(const Tensor&)> transform_;  // Most families have none.
  Scope site_;
  Linear head_;
  double head_dropout_;
};

/// A text as such a model sees it.
struct WindowedText {
  WindowedText(std::string_view text, const Tokenizer& tokenizer, const WindowOptions& options);

  std::vector<Token> tokens;
  std::vector<Word> words;
  std::vector<Window> windows;
};

/// Gives `sink` the logits [length, outputs] of each window, in order, with the index of its text.
void run_windows(const Predictor& predictor, const InferenceOptions& options,
                 std::span<const WindowedText> texts, const CallOptions& call,
                 const std::function<void(std::size_t text, const Window&, std::span<const float>)>& sink);

}  // namespace levin::tasks
