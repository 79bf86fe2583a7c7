#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "levin/error.hpp"
#include "levin/models/folder.hpp"
#include "levin/run.hpp"

namespace levin::tasks {
class Bag;
}

#pragma GCC visibility push(default)

/// What all uses of a model on texts share.
namespace levin::tasks {

/// One text, or a pair. Where a pair is cut, the longer text is cut first.
struct Text {
  std::string first;
  std::optional<std::string> second;
};

/// A head's outputs for a text, before any softmax or sigmoid.
struct Logits {
  std::vector<float> values;
  bool truncated = false;

  /// From a model that can abstain: what the head read, and then the mean of the middle layer's states.
  std::vector<float> features;
};

struct InferenceOptions {
  RunOptions run;

  /// 0 takes the one that the model was trained with, or else all its positions. With another, a `TextScorer`
  /// cuts longer texts even if its head reads windows.
  int sequence_length = 0;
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

  /// Whether "[SEP]" and its like in a text stand for those tokens, as they do in transformers.
  bool reads_special_tokens = true;

  /// The run that made the model, from which `evaluate` learns the rows that it trained on. Without it, that
  /// is the run whose folder holds the model's.
  std::filesystem::path run_folder;
};

/// How a head's logits become scores.
enum class ScoreFunction : std::uint8_t { none, sigmoid, softmax };

/// What one call may choose. Whatever is not set follows the model's folder.
struct CallOptions {
  /// Columns of a table to pass on unchanged, by name or number. Without any, CSV has all and JSON has none.
  /// One whose name the answer needs gets "input_" in front.
  std::vector<std::string> kept_columns;

  /// If above 0, only so many classes, guesses or ranked texts are given, the best first. Otherwise JSON has
  /// all classes by id, and CSV has the best.
  int top = 0;

  /// For `LoadedModel::pipeline`: another job than the one that the model was fine-tuned for.
  std::string job;

  /// For reranking with a model that has classes, the one whose probability is the score. It can be left out
  /// where there are two, and one has a name such as "1", "true" or "relevant".
  std::string label;

  /// For the job "zero-shot": the classes by name. A class whose description is not empty is known to the
  /// model by that too. There are no descriptions, or one for each label.
  std::vector<std::string> labels;
  std::vector<std::string> descriptions;
  /// The sentence that the model reads for a class, with "{}" in the place of the name.
  std::optional<std::string> hypothesis_template;
  bool multi_label = false;  ///< Whether an NLI model judges each of the labels on its own.

  /// Whether a question may get no answer. Unless set, it may if the model was trained on such questions.
  std::optional<bool> allow_no_answer;

  std::optional<ScoreFunction> score_function;
  std::optional<TruncationSide> truncation_side;

  /// For vectors: what goes before each text, such as "query: ", or the name of one of the folder's prompts.
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_name;
  std::optional<bool> normalize;  ///< Whether each vector gets a length of 1.
  int dimensions = 0;             ///< If above 0, only the first values are kept, before any normalizing.

  /// For a model that `reads_windows`: if it is set, it is called after every few. It may wait, or throw.
  const std::function<void()>* between_windows = nullptr;

  /// A classifier gives no class to a text that fits none, or to one whose best class has a probability below
  /// `threshold`. With `abstain`, it gives up about 5% of the texts that do belong.
  bool abstain = false;
  std::optional<double> threshold;

  bool explain = false;  ///< Whether a pipeline's answer gives the weight of each word.

  friend bool operator==(const CallOptions&, const CallOptions&) = default;
};

/// What `Classifier`, `Embedder` and their like have in common. Threads may share one.
class TextModel {
 public:
  virtual ~TextModel() = default;
  TextModel(TextModel&&) = default;
  TextModel& operator=(TextModel&&) = default;

  const models::HeadInfo& head() const { return head_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  const InferenceOptions& options() const { return options_; }
  const RunInfo& info() const { return bag_ ? static_info_ : predictor_.info(); }

  /// Whether it reads a long text whole, in windows, rather than cut it to `sequence_length`.
  virtual bool reads_windows() const { return false; }

  /// How many texts a stream hands it at once: `batch_size`, or for a static model several times as many.
  std::int64_t texts_at_once() const;

 protected:
  /// Without a length in `options`, it reads as many tokens as `head` says, or else all that the model can.
  TextModel(const models::SavedModel& model, models::HeadInfo head, InferenceOptions options,
            const std::function<Model(const models::HeadInfo&)>& load);

  void lower_case();
  const Predictor& predictor() const { return predictor_; }

  /// Null unless the model is static.
  const Bag* bag() const { return bag_.get(); }

 private:
  models::HeadInfo head_;
  InferenceOptions options_;
  Tokenizer tokenizer_;
  Predictor predictor_;
  std::shared_ptr<const Bag> bag_;
  RunInfo static_info_;
};

/// A model whose head gives a text, or a pair, an output for each label.
class TextScorer : public TextModel {
 public:
  /// `side` counts only where texts are cut, and `between_windows` only where they are not. Both are as in
  /// `CallOptions`.
  std::vector<Logits> logits(std::span<const Text> texts, std::optional<TruncationSide> side = std::nullopt,
                             const std::function<void()>* between_windows = nullptr) const;

  bool reads_windows() const override { return head().reads_windows; }

  /// By the function that the call names, or else by the model's own: a softmax for classes, a sigmoid for
  /// several labels, none for a regression, and for a cross-encoder what its folder says.
  std::vector<double> scores(const Logits& logits, const CallOptions& call = {}) const;

 protected:
  TextScorer(const models::SavedModel& model, models::HeadInfo head, InferenceOptions options,
             bool gives_features = false);

 private:
  ScoreFunction function_ = ScoreFunction::softmax;
  std::string prompt_;
  bool gives_features_;
};

enum class Pooling : std::uint8_t {
  mean,  ///< Of the last layer's states of all tokens, `[CLS]` and `[SEP]` included.
  cls,   ///< The last layer's state of `[CLS]`.
};

}  // namespace levin::tasks

#pragma GCC visibility pop
