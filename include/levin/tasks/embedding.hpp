#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct TextVector {
  std::vector<float> values;  ///< Not normalized, unless that was asked for.
  bool truncated = false;
};

struct EmbeddingOptions {
  /// Unless set, a sentence-transformers folder's own pooling and dense layers; and for others, the mean.
  std::optional<Pooling> pooling;

  /// Goes before each text, such as "query: ". Unless set, it is the folder's default prompt.
  std::optional<std::string> prompt;

  /// Give each vector a length of 1. A folder that does so itself does not set this.
  bool normalize = false;
};

/// What one call may choose. Whatever is not set follows the model's folder, as in sentence-transformers.
struct VectorOptions {
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_name;  ///< One of the folder's prompts, such as "query".
  std::optional<bool> normalize;
  int dimensions = 0;  ///< If above 0, only the first values are kept, before any normalizing.
  std::optional<TruncationSide> truncation_side;

  friend bool operator==(const VectorOptions&, const VectorOptions&) = default;
};

/// The encoder of any model, which gives a vector for a text. Threads may share one.
class Embedder {
 public:
  /// Throws `InputError` for a sentence-transformers module that Levin does not have.
  explicit Embedder(const models::SavedModel& model, const EmbeddingOptions& embedding = {},
                    InferenceOptions options = {});
  explicit Embedder(const models::SavedModel& model, Pooling pooling, InferenceOptions options = {});

  std::vector<TextVector> operator()(std::span<const Text> texts) const;

  /// Unlike the call above, it also follows a folder that normalizes its vectors.
  std::vector<TextVector> encode(std::span<const Text> texts, const VectorOptions& options = {}) const;

  /// Streams those of `encode` to `sink`, a batch at a time, and then warns of what the model did not see.
  void embed_texts(std::span<const Text> texts, const std::function<void(std::span<const TextVector>)>& sink,
                   const VectorOptions& options = {}) const;

  /// Streams a vector for each line of a file, or of standard input for "-", to `sink`, a batch at a time.
  /// It does not wait for more input to fill a batch.
  void embed_lines(const std::filesystem::path& file,
                   const std::function<void(std::span<const TextVector>)>& sink,
                   const std::string& encoding = "auto") const;

  /// The same for each row of a table, whose text is the column that `format` names, or else is guessed.
  void embed_rows(const std::filesystem::path& table,
                  const std::function<void(std::span<const TextVector>)>& sink,
                  const TableFormat& format = {}) const;

  /// The number of values in a vector.
  std::int64_t width() const { return width_; }

  /// As sentence-transformers names it, such as "mean". Several are joined by "+".
  std::string pooling() const;

  const Tokenizer& tokenizer() const { return tokenizer_; }
  const InferenceOptions& options() const { return options_; }
  const RunInfo& info() const { return predictor_.info(); }

 private:
  std::shared_ptr<const models::SentenceModules> modules_;
  bool normalize_;
  std::int64_t state_width_, width_;
  InferenceOptions options_;
  Tokenizer tokenizer_;
  Predictor predictor_;
};

/// Writes vectors as the rows of a `float32` array in NumPy's `.npy` format. Until `commit`, an earlier file
/// stays as it is.
class VectorFile {
 public:
  VectorFile(const std::filesystem::path& path, std::int64_t width);
  ~VectorFile();

  void append(std::span<const TextVector> vectors);

  /// Gives the number of rows.
  std::int64_t commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
