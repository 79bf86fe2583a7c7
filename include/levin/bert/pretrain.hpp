#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "levin/bert/examples.hpp"
#include "levin/bert/folder.hpp"
#include "levin/bert/training.hpp"
#include "levin/corpus.hpp"

#pragma GCC visibility push(default)

namespace levin::bert {

/// As in `Recipe`, an optional value that is not set is taken from the run that is resumed, or else is the
/// usual one.
struct PretrainOptions {
  /// Text, token stores or TFRecord files.
  Corpus input;
  /// The same, for validation. Without paths there is none.
  Corpus validation;

  /// Where token stores are kept, if not in "tokens" in the output folder.
  std::filesystem::path cache;

  /// A model to go on from, as `find_model` takes it, or else the size of a new one (by default "tiny").
  std::string model;
  std::optional<std::string> model_size;

  /// A `vocab.txt`. Without one the model's or the store's is used, and for text one is trained.
  std::filesystem::path vocabulary;
  std::optional<std::int32_t> vocabulary_size;
  std::optional<bool> cased;

  /// As in `ExampleOptions`.
  std::optional<bool> next_sentence;
  std::optional<double> mask_rate;
  std::optional<bool> whole_words;
  std::optional<double> short_rate;

  TrainingOptions training;
};

/// Trains on masked words and next sentences, and saves the model. The same call again resumes.
Result pretrain(const PretrainOptions& options);

/// The pretraining losses and accuracies of a model on text, token stores or TFRecord files. With the same
/// `examples`, they are those that a validation in `pretrain` draws. Next sentences are left out if the model
/// has no head for them. Text is tokenized into `cache`, or else into a temporary folder.
Result evaluate_corpus(const SavedModel& model, const Corpus& corpus, ExampleOptions examples = {},
                       const TrainerOptions& trainer = {}, const std::filesystem::path& cache = {});

}  // namespace levin::bert

#pragma GCC visibility pop
