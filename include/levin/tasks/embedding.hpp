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
  std::vector<float> values;
  bool truncated = false;
};

/// What takes the place of the folder's own settings.
struct EmbeddingOptions {
  /// Unless set, a sentence-transformers folder's own pooling and dense layers; and for others, the mean.
  std::optional<Pooling> pooling;

  /// As in `CallOptions`, for the calls that do not set them.
  std::optional<std::string> prompt;
  std::optional<bool> normalize;
};

/// The encoder of any model, which gives a text the vector that sentence-transformers gives. Threads may
/// share one.
class Embedder : public TextModel {
 public:
  using Sink = std::function<void(std::span<const TextVector>)>;

  /// Throws `InputError` for a sentence-transformers module or setting that Levin does not have.
  explicit Embedder(const models::SavedModel& model, const EmbeddingOptions& embedding = {},
                    InferenceOptions options = {});

  std::vector<TextVector> operator()(std::span<const Text> texts, const CallOptions& call = {}) const;

  /// Streams the vectors to `sink`, a batch at a time, and then warns of what the model did not see.
  void embed_texts(std::span<const Text> texts, const Sink& sink, const CallOptions& call = {}) const;

  /// The same for each line of a file, or of standard input for "-". It does not wait for more input to fill
  /// a batch.
  void embed_lines(const std::filesystem::path& file, const Sink& sink, const std::string& encoding = "auto",
                   const CallOptions& call = {}) const;

  /// The same for each row of a table, whose text is the column that `format` names, or else is guessed. If
  /// it names none, and neither the file's name nor a header shows a table, each line is a text.
  void embed_rows(const std::filesystem::path& table, const Sink& sink, const TableFormat& format = {},
                  const CallOptions& call = {}) const;

  /// How alike two of its vectors are, by the folder's `similarity_fn_name` or else by their cosine.
  double similarity(std::span<const float> first, std::span<const float> second) const;

  /// Writes those rows as Parquet, with their vectors in the column "embedding". Gives their number.
  std::int64_t write_rows(const std::filesystem::path& table, const std::filesystem::path& output,
                          const TableFormat& format = {}, const CallOptions& call = {}) const;

  /// The number of values in a vector. Throws `InputError` if the model cannot follow the call.
  std::int64_t width(const CallOptions& call = {}) const;

  /// On a prompt that the model was trained with, and that neither its folder nor the call gives.
  std::vector<std::string> warnings(const CallOptions& call) const;

  /// As sentence-transformers names it, such as "mean". Several are joined by "+".
  std::string pooling() const;

  const models::SentenceModules& modules() const { return *modules_; }

 private:
  Embedder(std::shared_ptr<const models::SentenceModules> modules, const models::SavedModel& model,
           InferenceOptions options);

  std::shared_ptr<const models::SentenceModules> modules_;
  std::int64_t state_width_;
  std::optional<bool> normalize_;
  std::string undeclared_prompt_;
};

/// Writes vectors as the rows of a `float32` array in NumPy's `.npy` format. Until `commit`, an earlier file
/// stays as it is.
class VectorFile {
 public:
  /// Nobody gets to read the file who cannot read the `sources` of its texts.
  VectorFile(const std::filesystem::path& path, std::int64_t width,
             const std::vector<std::filesystem::path>& sources = {});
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
