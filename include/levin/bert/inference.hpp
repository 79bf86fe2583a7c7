#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "levin/bert/folder.hpp"
#include "levin/run.hpp"

#pragma GCC visibility push(default)

/// Using a model on texts: classes, values and embeddings.
namespace levin::bert {

/// One text, or a pair. A pair that is too long is trimmed longest first.
struct Text {
  std::string first;
  std::optional<std::string> second;
};

struct InferenceOptions {
  RunOptions run;
  int sequence_length = 0;  ///< 0 takes the one that the model was trained with, or else all its positions.
  int batch_size = 64;

  /// Is given lines for the user, such as the columns that were chosen and the rows that were left out.
  std::function<void(const std::string&)> on_message;

  /// A request to stop ends the work with `Interrupted`.
  std::stop_token stop;
};

struct Answer {
  int label = 0;               ///< The likeliest class, as an index into the head's labels.
  std::vector<double> scores;  ///< The probability of each class. Empty for a regression.
  double value = 0;            ///< For a regression.
  bool truncated = false;
};

/// A fine-tuned model, which gives a class or a value for a text. Threads may share one.
class Classifier {
 public:
  /// Throws `InputError` if the model has another kind of head, or none.
  explicit Classifier(const SavedModel& model, InferenceOptions options = {});

  /// Whether the model has a head that this class can run.
  static bool accepts(const SavedModel& model);

  std::vector<Answer> operator()(std::span<const Text> texts) const;
  Answer operator()(const Text& text) const { return (*this)({&text, 1}).front(); }

  bool is_regression() const { return head_.labels.size() == 1; }
  const HeadInfo& head() const { return head_; }
  const InferenceOptions& options() const { return options_; }
  const RunInfo& info() const { return predictor_.info(); }

 private:
  HeadInfo head_;
  InferenceOptions options_;
  Tokenizer tokenizer_;
  int token_types_;
  Predictor predictor_;
};

enum class Pooling : std::uint8_t {
  mean,  ///< Of the last layer's states of all tokens, `[CLS]` and `[SEP]` included.
  cls,   ///< The last layer's state of `[CLS]`.
};

struct TextVector {
  std::vector<float> values;  ///< Not normalized.
  bool truncated = false;
};

/// The encoder of any BERT model, which gives a vector for a text. Threads may share one.
class Embedder {
 public:
  explicit Embedder(const SavedModel& model, Pooling pooling = Pooling::mean, InferenceOptions options = {});

  std::vector<TextVector> operator()(std::span<const Text> texts) const;

  /// Streams a vector for each line of a file, or of standard input for "-", to `sink`, a batch at a time.
  /// It does not wait for more input to fill a batch.
  void embed_lines(const std::filesystem::path& file,
                   const std::function<void(std::span<const TextVector>)>& sink,
                   const std::string& encoding = "auto") const;

  const RunInfo& info() const { return predictor_.info(); }

 private:
  InferenceOptions options_;
  Tokenizer tokenizer_;
  int token_types_;
  Predictor predictor_;
};

}  // namespace levin::bert

#pragma GCC visibility pop
