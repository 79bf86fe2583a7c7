#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/bert/inference.hpp"
#include "levin/bert/training.hpp"

#pragma GCC visibility push(default)

/// Fine-tuning, evaluating and predicting on GLUE's tasks and on a user's own tables.
namespace levin::bert {

/// How to read a CSV, TSV or JSON Lines file, which may be compressed with gzip or zstd.
struct TableFormat {
  /// By name, in any letter case, or by number from 1. Two text columns are a pair. Columns that are not
  /// given are those that the model was trained on, or else are guessed where only one guess makes sense.
  std::vector<std::string> text_columns;
  std::string label_column;

  bool header = true;
  std::string encoding = "auto";  ///< "auto" (UTF-8 or UTF-16), "windows-1252" or "latin-1".

  /// Skip and count rows that are malformed, or lack their text or label. `predict` never skips a row.
  bool skip_bad_rows = false;
};

struct GlueTask {
  std::string name;              ///< "cola", "sst2", "mrpc", "stsb", "qqp", "mnli", "qnli", "rte" or "wnli".
  std::filesystem::path folder;  ///< Holds the task's original files, or the folders of several tasks.
  bool skip_bad_rows = false;
};

struct ClassFigures {
  std::string name;
  std::int64_t examples = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

struct Evaluation {
  /// "loss", and for classes "accuracy", "macro_f1", "mcc" and, if there are two, the "f1" of the second.
  /// For a regression, "pearson" and "spearman". MNLI's second set has the same after "mismatched_".
  MetricValues metrics;
  std::int64_t examples = 0;
  std::int64_t truncated = 0;
  std::int64_t skipped = 0;

  std::vector<ClassFigures> classes;
  /// Examples by true class, then by predicted class. Empty for more than 100 classes.
  std::vector<std::vector<std::int64_t>> confusion;

  /// Such as that the model gives the same label for every text.
  std::vector<std::string> warnings;
};

/// Streams the rows of the files through the classifier.
Evaluation evaluate(const Classifier& classifier, std::span<const std::filesystem::path> tables,
                    const TableFormat& format = {});

/// On the task's development set.
Evaluation evaluate(const Classifier& classifier, const GlueTask& task);

/// Streams an answer for each row to `sink`, in order, a batch at a time. A `.txt` file or standard input
/// ("-") without a header that names the text column holds one text a line.
void predict(const Classifier& classifier, const std::filesystem::path& table,
             const std::function<void(std::span<const Answer>)>& sink, const TableFormat& format = {});

/// Writes the rows as CSV, with the columns "prediction" and "score" added.
void write_predictions(const Classifier& classifier, const std::filesystem::path& table,
                       const std::filesystem::path& output, const TableFormat& format = {});

/// As in `Recipe`, an optional value that is not set is taken from the run that is resumed, or else is the
/// usual one.
struct FinetuneOptions {
  /// As `find_model` takes it. The usual one is small enough for a laptop.
  std::string model;

  /// The data is a GLUE task if this has a name, and else the table `train`.
  GlueTask glue;
  bool submission = true;  ///< Predict the task's test sets into "submission" in the output folder.

  std::filesystem::path train;
  /// Without it, `validation_fraction` of `train` (by default 0.1) is held out: the same share of each class,
  /// with all copies of a text on one side.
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
};

/// One run of a search.
struct Trial {
  double learning_rate = 0;
  std::optional<Result::Best> best;  ///< Nothing if its loss stopped being finite.
  bool kept = false;
};

struct FinetuneResult {
  /// Of the run that was kept, at its best validation; or of the one that was stopped.
  Result run;
  std::string metric;  ///< The one that chose the best validation and rate, such as "val_mcc".
  std::optional<Evaluation> validation;  ///< Once the work is complete.
  std::vector<Trial> search;
  std::filesystem::path model_folder;

  /// Rows of the training and validation data.
  std::int64_t truncated = 0;
  std::int64_t skipped = 0;
};

/// Trains a classifier or a regression, and saves it as at its best validation. The same call again resumes.
FinetuneResult finetune(const FinetuneOptions& options);

}  // namespace levin::bert

#pragma GCC visibility pop
