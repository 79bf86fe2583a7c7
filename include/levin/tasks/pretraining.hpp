#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "levin/corpus.hpp"
#include "levin/models/folder.hpp"
#include "levin/plan.hpp"
#include "levin/tasks/fill_mask.hpp"
#include "levin/tasks/masked_text.hpp"
#include "levin/tasks/training.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// A sentence of the corpus with one word hidden, and the model's guesses for that, best first.
struct FilledMask {
  std::string text;
  std::string word;
  std::vector<Guess> guesses;
};

/// What a model has learnt, by a measure that is the same for every recipe: 15% of the tokens in a sample of
/// the corpus become `[MASK]`.
struct PretrainingReview {
  bool held_out = false;        ///< The sample is of the validation text, and not of the training text.
  bool same_documents = false;  ///< That text is cut from documents whose other parts the model trained on.
  double loss = 0;
  double accuracy = 0;
  double frequency_loss = 0;            ///< Of guesses by how often each token occurs in the training text.
  std::optional<double> starting_loss;  ///< Of the model that the run went on from.
  std::vector<FilledMask> examples;
};

/// Its figures, in a few sentences.
std::string describe(const PretrainingReview& review);

/// As in `Recipe`, an optional value that is not set is taken from the run that is resumed, or else is the
/// usual one.
struct PretrainOptions {
  /// Text, token stores or TFRecord files.
  Corpus input;
  /// The same, for validation. Without paths, a share of `input` is held out.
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

  /// "modern" or "classic". It gives the defaults of all other settings, and a new model's family: ModernBERT
  /// or BERT. The default is "modern", but "classic" for TFRecords and for `next_sentence = true`.
  std::optional<std::string> recipe;

  /// As in `ExampleOptions`.
  std::optional<bool> always_mask;

  /// Is called on the first worker at the end, unless the run was interrupted.
  std::function<void(const PretrainingReview&)> on_review;

  /// The share of `input` to hold out if there is no `validation`. With 0, all of it is trained on.
  std::optional<double> validation_fraction;
};

/// Trains on masked words, and in the classic recipe on next sentences, and saves the model as it was at its
/// best validation. The same call again resumes.
Result pretrain(const PretrainOptions& options);

/// The pretraining losses and accuracies of a model on text, token stores or TFRecord files. With the same
/// `examples`, they are those that a validation in `pretrain` draws. Next sentences are left out if the model
/// has no head for them. Text is tokenized into `cache`, or else into a temporary folder.
Result evaluate_corpus(const models::SavedModel& model, const Corpus& corpus, ExampleOptions examples = {},
                       const TrainerOptions& trainer = {}, const std::filesystem::path& cache = {});

/// What decides the size of a pretraining step. The defaults are those of `pretrain`, but for the model's.
struct PretrainingStep {
  models::Config config;
  ExampleOptions examples;
  std::int64_t batch_size = 32;
  std::string optimizer = "adamw";

  /// The step that `pretrain` takes for a new model with that `recipe` and `model_size`.
  static PretrainingStep of_recipe(std::string_view recipe, std::string_view model_size,
                                   std::int32_t vocabulary_size = models::Config().vocabulary_size);
};

/// Plans the step for sequences of full length.
Plan plan_pretraining(const PretrainingStep& step, const PlanOptions& options = {});

}  // namespace levin::tasks

#pragma GCC visibility pop
