#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "levin/corpus.hpp"
#include "levin/models/config.hpp"
#include "levin/tasks/masked_text.hpp"
#include "tasks/pretraining/store_part.hpp"

namespace levin::tasks {

class CorpusSource;

struct DividedExamples {
  std::unique_ptr<PretrainingData> train;
  std::shared_ptr<PretrainingData> validation;  ///< May be null.
  /// `validation`, or as much of it as `train` has no copy of. It is null if that is nothing.
  std::shared_ptr<PretrainingData> unseen;
  bool splits_documents = false;  ///< Some document has text on both sides.
};

struct Division {
  /// The share to hold out, of a corpus of so many tokens.
  std::function<double(std::int64_t)> share_for;
  /// A pass over a smaller corpus cuts its text several times over, so that it fills one batch.
  std::int64_t batch_size = 0;
  const CorpusSource* validation = nullptr;  ///< With one, nothing is held out.
};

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

  /// The same, with those to validate on. TFRecords repeat their text with other masks, so none of them can
  /// be held out.
  DividedExamples divided(const Tokenizer& tokenizer, const models::Config& config,
                          const ExampleOptions& options, const std::filesystem::path& cache,
                          const Division& division) const;

 private:
  bool shares_records_with(const CorpusSource& other) const;
  TokenStore tokens(const Tokenizer& tokenizer, const std::filesystem::path& cache) const;
  std::unique_ptr<PretrainingData> examples_in(const StorePart& part, const ExampleOptions& options,
                                               Drawing drawing, std::int64_t least_examples = 0) const;

  Corpus corpus_;
  std::vector<std::filesystem::path> records_;
  std::filesystem::path store_;
};

}  // namespace levin::tasks
