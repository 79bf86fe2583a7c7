#pragma once

#include <memory>
#include <string>
#include <vector>

#include "levin/tasks/pipeline.hpp"

/// A job is something that a model can do with texts. One that `finetune` can train for is also a task.
namespace levin::tasks {

class DistillationTask;
class LoadedModel;
class Task;
struct FinetuneOptions;
struct Grading;
struct Source;

/// A line of tasks/jobs.inc.
struct JobKind {
  /// Its name, and then any others that `FinetuneOptions::task` may have for it.
  std::vector<std::string> names;

  /// Throws `InputError` that says why, if the model cannot do the job.
  std::unique_ptr<Pipeline> (*open)(const models::SavedModel& model, const InferenceOptions& options);

  /// Whether a model was made for this job. Without it, the job must be asked for by name.
  bool (*claims)(const models::SavedModel& model) = nullptr;

  /// For a task. The result refers to `options`.
  std::unique_ptr<Task> (*create_task)(const FinetuneOptions& options) = nullptr;

  /// Whether that task would read the rows, and use their labels. It may throw `InputError` if it would not.
  bool (*fits)(const Source& source) = nullptr;

  /// Lets two models of the job be compared. `pipeline` is one that `open` gave.
  void (*grade)(const Pipeline& pipeline, Grading& grading) = nullptr;

  /// Lets a model of the job be distilled. The result refers to `teacher`.
  std::unique_ptr<DistillationTask> (*create_distillation)(const LoadedModel& teacher) = nullptr;

  bool is_named(const std::string& name) const;
};

const std::vector<JobKind>& job_kinds();

#define LEVIN_JOB(name) JobKind name##_job();
#include "tasks/jobs.inc"
#undef LEVIN_JOB

}  // namespace levin::tasks
