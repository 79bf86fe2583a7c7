#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "levin/tasks/classification.hpp"
#include "levin/tasks/training.hpp"

#pragma GCC visibility push(default)

/// Fine-tuning on GLUE's tasks and on a user's own tables.
namespace levin::tasks {

/// As in `Recipe`, an optional value that is not set is taken from the run that is resumed, or else is the
/// usual one.
struct FinetuneOptions {
  /// As `find_model` takes it. Without it, Levin chooses a small encoder that suits the texts.
  std::string model;

  /// The data is a GLUE task if this has a name, and else the table `train`.
  GlueTask glue;
  bool submission = true;  ///< Predict the task's test sets into "submission" in the output folder.

  std::filesystem::path train;
  /// Without it, `validation_fraction` of `train` is held out: the same share of each class, with all copies
  /// of a text on one side. Without either, the model of a small table then trains on those rows too.
  std::filesystem::path validation;
  std::optional<double> validation_fraction;
  TableFormat format;
  std::optional<bool> regression;

  /// In place of the recipe's rate. Two or more are each tried in a run of their own, and the best is kept.
  std::vector<double> rates;

  /// The model brings its own size and tokenizer. Where these are given, they must agree with it.
  std::optional<std::string> model_size;
  std::filesystem::path vocabulary;
  std::optional<bool> cased;

  TrainingOptions training;

  /// What to learn from `train`: "classification" (the default), "regression", "multi-label", "tagging",
  /// "question-answering" or "embedding".
  std::string task;

  /// What goes before each text, or the name of one of the prompts in the model's folder. It is saved in the
  /// model's tokenizer. An E5 model that classifies single texts gets "query: " unless one of these is set.
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_name;

  /// The encoder's embeddings and this many of its lowest layers are not trained, and are computed only once.
  std::optional<int> frozen_layers;

  /// The classes by name, or a file for `read_class_names`. `train` may then lack some, or be left out.
  std::vector<std::string> labels;
  std::filesystem::path labels_file;

  /// Texts of the same kind as those of `train`. Any labels that the files have are not read.
  std::vector<std::filesystem::path> unlabelled;
};

/// What a run starts from.
struct Chosen {
  std::string model;
  int sequence_length = 0;  ///< The most tokens that the encoder reads at once.
  std::string reason;       ///< Why it is that model, as a clause that follows "because".
};

/// One run of a search.
struct Trial {
  double learning_rate = 0;
  std::optional<Result::Best> best;  ///< Nothing if its loss stopped being finite.
  bool kept = false;
};

/// What one gets on the validation rows without this training, as by always giving the same answer.
struct Baseline {
  std::string label;  ///< The commonest class of the training rows,
  double accuracy = 0;
  double value = 0;  ///< or for a regression their mean,
  double loss = 0;   ///< with its mean squared error.

  /// For the other tasks: how the answers are found, such as "The untrained model", and how they score.
  std::string method;
  MetricValues metrics;

  /// For classes: the accuracy of a linear model on the training rows' words and runs of letters.
  std::optional<double> word_accuracy;
};

struct FinetuneResult {
  /// Of the run that was kept, at the validation that counts; or of the one that was stopped.
  Result run;
  std::string metric;  ///< The one that chose the best validation and rate, such as "val_mcc".
  std::optional<Evaluation> validation;  ///< Once the work is complete. It has the `estimate`.
  std::vector<Trial> search;
  std::filesystem::path model_folder;  ///< After a stop, that of the unfinished model.

  /// Rows of the training and validation data.
  std::int64_t truncated = 0;
  std::int64_t skipped = 0;

  std::optional<Baseline> baseline;  ///< With `validation`.
  /// The run on all rows, if there was one. The saved model is then that run's, and not the validated one.
  std::optional<Result> refit;

  std::string summary;  ///< With `validation`: its estimate beside the baselines, in words.
  Chosen chosen;
};

/// Trains a model for the task, and saves it. The same call again resumes.
FinetuneResult finetune(const FinetuneOptions& options);

}  // namespace levin::tasks

#pragma GCC visibility pop
