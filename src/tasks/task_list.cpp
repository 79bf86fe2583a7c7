#include <algorithm>

#include "core/fail.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/task.hpp"

namespace levin::tasks {

TaskKind classification_task();

namespace {

// The first is the default.
const std::vector<TaskKind>& task_kinds() {
  static const std::vector<TaskKind> all{
      classification_task(),
  };
  return all;
}

const TaskKind* task_of(const models::SavedModel& model) {
  for (const TaskKind& kind : task_kinds()) {
    if (kind.accepts(model)) return &kind;
  }
  return nullptr;
}

}  // namespace

const TaskKind& task_named(const std::string& name) {
  std::vector<std::string> known;
  for (const TaskKind& kind : task_kinds()) {
    if (name.empty() || std::ranges::count(kind.names, name) > 0) return kind;
    known.insert(known.end(), kind.names.begin(), kind.names.end());
  }
  refuse("a table (`train`) has no task \"{}\"; its tasks are {}, and GLUE's take `glue.folder` instead",
         name, quoted_list(known));
}

bool Pipeline::accepts(const models::SavedModel& model) { return task_of(model) != nullptr; }

// For a model that no task accepts, the default one says what it lacks.
std::unique_ptr<Pipeline> Pipeline::open(const models::SavedModel& model, const InferenceOptions& options) {
  const TaskKind* kind = task_of(model);
  return (kind != nullptr ? *kind : task_kinds().front()).open(model, options);
}

void Pipeline::write_predictions(const std::filesystem::path& /*table*/, const std::filesystem::path& output,
                                 const TableFormat& /*format*/, const PredictionLayout& /*layout*/) const {
  refuse("this model's answers do not fit the cells of {}; take them as JSON Lines", output.string());
}

}  // namespace levin::tasks
