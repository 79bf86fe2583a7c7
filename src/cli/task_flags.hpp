#pragma once

#include <string>

#include "cli/flags.hpp"
#include "cli/json.hpp"
#include "levin/bert/tasks.hpp"

/// The flags and results that `finetune`, `evaluate`, `predict` and `embed` share.
namespace levin::cli {

/// Declares `--text-column` and `--no-header`, in a section that a command may add to.
void add_table_flags(Flags& flags, bert::TableFormat& format, bool& no_header);

/// Declares `--task` and `--data`.
void add_glue_flags(Flags& flags, bert::GlueTask& task);

/// Declares `--model` and how it is run.
class InferenceFlags {
 public:
  /// Declares `--model`, which the help lists first.
  explicit InferenceFlags(Flags& flags);
  InferenceFlags(const InferenceFlags&) = delete;
  InferenceFlags& operator=(const InferenceFlags&) = delete;

  /// Declares the rest, and parses.
  void parse();

  bert::SavedModel load() const;

  /// Their messages go to standard error.
  const bert::InferenceOptions& options() const { return options_; }

 private:
  Flags& flags_;
  std::string model_;
  bert::InferenceOptions options_;
};

/// Prints the figures of each class and the confusion matrix on standard output.
void print_classes(const bert::Evaluation& evaluation);

/// Adds the same to a JSON result, with the warnings.
void add_classes(Json& result, const bert::Evaluation& evaluation);

}  // namespace levin::cli
