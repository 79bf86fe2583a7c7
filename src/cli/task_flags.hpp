#pragma once

#include <cstdint>
#include <string>

#include "cli/flags.hpp"
#include "cli/json.hpp"
#include "levin/tasks/finetuning.hpp"

/// The flags and results that `finetune`, `evaluate`, `predict`, `embed`, `rerank` and `serve` share.
namespace levin::cli {

/// Declares `--text-column` and `--no-header`, in a section that a command may add to.
void add_table_flags(Flags& flags, tasks::TableFormat& format, bool& no_header,
                     const std::string& default_column = "the model's, or guessed");

/// Declares `--label-column` and `--label-separator`.
class LabelFlags {
 public:
  LabelFlags(Flags& flags, tasks::TableFormat& format, const std::string& default_column);

  /// After parsing.
  void apply() const;

 private:
  tasks::TableFormat& format_;
};

/// Declares `--task`, whose `help` is followed by GLUE's names, and `--data`.
void add_glue_flags(Flags& flags, tasks::GlueTask& task, const std::string& help);

/// Declares `--model` and how it is run.
class InferenceFlags {
 public:
  /// Declares `--model`, which the help lists first.
  explicit InferenceFlags(Flags& flags);
  InferenceFlags(const InferenceFlags&) = delete;
  InferenceFlags& operator=(const InferenceFlags&) = delete;

  void add_no_answer_flag();

  /// Declares the rest, and parses.
  void parse();

  models::SavedModel load(models::ModelUse use) const;

  const std::string& model() const { return model_; }

  /// Their messages go to standard error.
  const tasks::InferenceOptions& options() const { return options_; }

  /// The same, for work that prints nothing.
  tasks::InferenceOptions silent_options() const;

 private:
  Flags& flags_;
  std::string model_;
  tasks::InferenceOptions options_;
};

/// Prints the figures of each class and the confusion matrix on standard output. Of more than `most` classes,
/// it shows the weakest.
void print_classes(const tasks::Evaluation& evaluation, std::size_t most = SIZE_MAX);

/// Adds the same to a JSON result.
void add_classes(Json& result, const tasks::Evaluation& evaluation);

}  // namespace levin::cli
