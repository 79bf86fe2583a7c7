#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "levin/corpus.hpp"
#include "levin/models/config.hpp"
#include "levin/tasks/masked_text.hpp"

namespace levin::tasks {

/// The paths of a corpus, which name text, token stores or TFRecord files.
class CorpusSource {
 public:
  /// Throws `InputError` if a path names nothing, or if only some of the files are TFRecords.
  explicit CorpusSource(Corpus corpus);

  const Corpus& corpus() const { return corpus_; }
  bool is_records() const { return !records_.empty(); }

  /// The tokenizer that made the corpus, if that is a store.
  std::optional<Tokenizer> own_tokenizer() const;

  /// Text is tokenized below `cache`, or if that is empty into a temporary folder.
  std::unique_ptr<PretrainingData> examples(const Tokenizer& tokenizer, const models::Config& config,
                                            const ExampleOptions& options, Drawing drawing,
                                            const std::filesystem::path& cache) const;

 private:
  Corpus corpus_;
  std::vector<std::filesystem::path> records_;
  std::filesystem::path store_;
};

}  // namespace levin::tasks
