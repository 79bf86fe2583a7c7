#pragma once

#include <cstdint>
#include <string>

#include "cli/flags.hpp"
#include "levin/json.hpp"
#include "levin/tasks/loaded_model.hpp"
#include "levin/tasks/options.hpp"

/// The flags and results that `finetune`, `evaluate`, `predict`, `embed`, `rerank` and `serve` share.
namespace levin::cli {

/// Declares `--text-column`, `--sheet` and `--no-header`, in a section that a command may add to.
void add_table_flags(Flags& flags, tasks::TableFormat& format);

/// Declares `--label-column`, `--label-separator` and `--skip-bad-rows`.
void add_label_flags(Flags& flags, tasks::TableFormat& format);

/// Declares `--model` and how it is run.
class InferenceFlags {
 public:
  enum class Model : std::uint8_t { required, encoder_to_choose };

  /// Declares `--model`, which the help lists first.
  explicit InferenceFlags(Flags& flags, Model model = Model::required);
  InferenceFlags(const InferenceFlags&) = delete;
  InferenceFlags& operator=(const InferenceFlags&) = delete;

  /// Declares those of `CallOptions` that the command takes.
  void add_call_flags(const std::vector<std::string>& names);

  /// `--labels`, `--labels-file` and the flags that go with them.
  void add_label_name_flags();

  /// Declares the rest, and parses.
  void parse();

  models::SavedModel read(models::ModelUse use) const;
  tasks::LoadedModel load(models::ModelUse use, const tasks::EmbeddingOptions& embedding = {}) const;

  const std::string& model() const { return model_; }
  const tasks::CallOptions& call() const { return call_; }

  /// Their messages go to standard error.
  const tasks::InferenceOptions& options() const { return options_; }

  /// The same, for work that prints nothing but the device's warnings.
  tasks::InferenceOptions silent_options() const;

 private:
  Flags& flags_;
  std::string model_;
  tasks::InferenceOptions options_;
  tasks::CallOptions call_;
};

/// Prints the figures of each class and the confusion matrix on standard output. Of more than `most` classes,
/// it shows the weakest.
void print_classes(const tasks::Evaluation& evaluation, std::size_t most = SIZE_MAX);

/// Adds the same to a JSON result.
void add_classes(JsonValue& result, const tasks::Evaluation& evaluation);

JsonValue to_json(const tasks::Estimate& estimate);

/// Adds the evaluation's estimate, if it has one.
void add_estimate(JsonValue& result, const tasks::Evaluation& evaluation);

}  // namespace levin::cli
