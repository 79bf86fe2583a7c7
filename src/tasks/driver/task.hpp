#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "levin/report.hpp"
#include "levin/tasks/finetuning.hpp"
#include "tasks/audit/table.hpp"
#include "tasks/driver/encoder_choice.hpp"
#include "tasks/driver/run_settings.hpp"
#include "tasks/heads/known_features.hpp"
#include "tasks/inference/jobs.hpp"
#include "tasks/inference/seen_rows.hpp"

/// A task is something to fine-tune an encoder for. It owns its data, head, loss, metrics, answers and
/// default recipe. The driver (tasks/driver) gives it resuming, the search, workers, the refit and the
/// report.
namespace levin::tasks {

/// `all` is the training rows and then the validation rows.
enum class Split : std::uint8_t { train, validation, all };

class TaskDataset : public Dataset {
 public:
  /// The rows that were too long.
  virtual std::int64_t truncated() const { return 0; }
};

/// The model that a run starts from.
struct StartingModel {
  models::SavedModel model;
  /// Whether its classifier read the mean. The fixed layer that computed the mean is no longer in `model`.
  bool head_reads_mean = false;
  /// Its sentence-transformers modules. They are no longer in `model`, as they would not suit a trained
  /// encoder.
  std::shared_ptr<const models::SentenceModules> modules;

  SeenRows seen;                    ///< The rows that it has trained on,
  std::vector<std::string> labels;  ///< and the labels that it had.
};

/// How a task has divided its rows.
struct Division {
  SeenRows trained;  ///< Those that the saved model trains on in this run.
  std::int64_t validation_rows = 0;
  bool is_cross_validated = false;  ///< No row is held out, and the task gets its figures from folds.
  std::int64_t seen = 0;  ///< Those that cannot serve for validation, as the model trains on them or has.
  std::string note;       ///< A sentence on those, if there are any.
  std::int64_t training_rows = 0;
};

struct TaskPlan {
  /// The defaults. It must have a length of run, a batch size and a rate.
  Recipe recipe;
  /// Chooses among validations, and among the rates of a search.
  Monitor monitor;

  /// The scope of a head that is new, and how much faster than the encoder it learns.
  std::string new_head;
  double head_rate_factor = 1;

  bool has_initial_head = false;  ///< See `Task::initial_head`.
  bool refits = false;            ///< Train on the validation rows too in a second run, and save that model.
  int least_validations = 4;      ///< A run of fewer epochs validates within them, to see the trend.
  bool freezes_words = true;      ///< Unless the encoder is tiny.
  bool reads_windows = false;     ///< Unless the user gives a length. See `HeadInfo::reads_windows`.

  /// The encoder's lowest layers that are not trained. The examples must be the same in every pass.
  int frozen_layers = 0;

  /// The driver's own: train only the word embeddings that the datasets use. Their examples must be the same
  /// in every pass.
  bool trims_words = false;
  bool validates = true;        ///< The driver's own: whether any row is left for that.
  bool refit_continues = true;  ///< The driver's own: else the refit starts from nothing.
};

/// The examples as a run trains on them, and the model that can read them.
struct RunExamples {
  models::SavedModel start;
  std::shared_ptr<const Dataset> train;
  std::shared_ptr<const Dataset> validation;
};

/// What a complete run has made.
struct TunedModels {
  const models::SavedModel& validated;
  const models::SavedModel& saved;  ///< The same, unless there was a refit.
  InferenceOptions inference;       ///< With the run's hardware and precision.
};

struct Assessment {
  Evaluation validation;
  std::optional<Baseline> baseline;

  /// A sentence on the score, and what follows it in the report.
  std::string summary;
  std::vector<ReportSection> sections;
  std::vector<std::string> advice;  ///< Sentences on what to do next, besides the warnings.
};

/// What a model is for, as its report tells someone who has not seen the data.
struct Purpose {
  std::string kind;  ///< Such as "Classifier".
  std::string text;
};

/// Changes a model's weights so that its scores mean what they say. It may be empty.
using Correction = std::function<void(models::SavedModel&)>;

/// One call of `finetune`, which may have several runs that differ in their rate. The members are called in
/// the order in which they stand, on all workers alike, unless they say otherwise.
class Task {
 public:
  virtual ~Task() = default;

  /// Once, before any download.
  virtual void read_data(RunSettings& settings) = 0;
  virtual std::int64_t skipped_rows() const { return 0; }

  /// What the readers said of the files, with all that they left out.
  virtual std::vector<std::string> reading_notes() const { return {}; }
  virtual Purpose purpose() const = 0;
  virtual bool classifies_single_texts() const { return false; }

  /// The rows as they were read, if the task has labels to audit. A table of more than `most_rows` has none.
  virtual std::optional<AuditTable> audit_table(std::size_t /*most_rows*/) const { return std::nullopt; }

  /// Without `model`, before the first run.
  virtual std::vector<Text> sample_of_texts() const = 0;
  virtual EncoderChoice choose_encoder(Language language, const EncoderLoader& /*load*/,
                                       const TrainingOptions& /*training*/) {
    return plain_choice(language, kGeneralEncoder);
  }

  /// For each run. It records the task's own settings, holds out rows, and leaves `start` with the `HeadInfo`
  /// of the result and without any head that does not suit the task.
  virtual TaskPlan prepare(RunSettings& settings, StartingModel& start) = 0;

  virtual const Division& division() const = 0;

  /// Where the head reads windows, the tokens in each example of `Split::all`.
  virtual std::vector<std::int64_t> row_lengths(const models::SavedModel& /*start*/) const { return {}; }

  /// All settings are now known.
  virtual void on_resolved(const models::SavedModel& /*start*/, const TrainingOptions& /*training*/) {}

  virtual std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) = 0;

  /// The encoder with the head, as a model that has a loss.
  virtual Model build(Parameters& parameters, const models::Config& config) const = 0;

  virtual void on_examples(const RunExamples& /*examples*/) {}

  /// Better first values for the head than random ones. A run that resumes does not ask.
  virtual NamedArrays initial_head(Split /*split*/) { return {}; }

  /// From the weights as they are trained to the model as it is saved.
  virtual void finish_model(models::SavedModel& /*model*/) const {}

  /// Only the first worker's result is used.
  virtual Correction calibrate(const TunedModels& /*models*/, bool /*is_first_worker*/) { return {}; }

  /// For `SavedModel::in_scope` of the saved model. On the first worker alone.
  virtual NamedArrays fit_scope(const TunedModels& /*models*/) const { return {}; }

  /// On the first worker alone, and only if there are validation rows or folds.
  virtual Assessment assess(const TunedModels& models) const = 0;

  /// Those that the run has needed, which spare its audit the work.
  virtual KnownFeatures known_features() const { return {}; }
};

/// No name gives the default task. Throws `InputError` for an unknown one.
const JobKind& task_named(const std::string& name);
bool is_task(const std::string& name);

/// For a file that the task `tried` has refused: another that it fits, or else nothing.
std::string other_task_for(const FinetuneOptions& options, const JobKind& tried);

}  // namespace levin::tasks
