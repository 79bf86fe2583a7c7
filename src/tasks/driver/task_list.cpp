#include <algorithm>

#include "core/fail.hpp"
#include "tasks/driver/task.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {

TaskKind classification_task();
TaskKind multi_label_task();
TaskKind tagging_task();
TaskKind question_answering_task();
TaskKind embedding_task();

namespace {

// The first is the default.
const std::vector<TaskKind>& task_kinds() {
  static const std::vector<TaskKind> all{
      classification_task(), multi_label_task(), tagging_task(), question_answering_task(), embedding_task(),
  };
  return all;
}

const TaskKind* kind_of(const models::SavedModel& model) {
  for (const TaskKind& kind : task_kinds()) {
    if (kind.accepts(model)) return &kind;
  }
  return nullptr;
}

bool fits(const TaskKind& kind, const Source& sample) {
  try {
    return kind.fits(sample);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

bool is_task(const std::string& name) {
  return std::ranges::any_of(task_kinds(),
                             [&](const TaskKind& kind) { return std::ranges::count(kind.names, name) > 0; });
}

// The columns that were named are for the task that was tried, so each task guesses its own.
std::string other_task_for(const FinetuneOptions& options, const TaskKind& tried) {
  if (std::error_code absent; !std::filesystem::is_regular_file(options.train, absent)) return {};
  const Source sample{.path = options.train,
                      .format = {.header = options.format.header, .encoding = options.format.encoding},
                      .is_sample = true};
  if (fits(tried, sample)) return {};
  for (const TaskKind& kind : task_kinds()) {
    if (&kind != &tried && fits(kind, sample)) return kind.names.front();
  }
  return {};
}

const TaskKind& task_named(const std::string& name) {
  std::vector<std::string> known;
  for (const TaskKind& kind : task_kinds()) {
    if (name.empty() || std::ranges::count(kind.names, name) > 0) return kind;
    known.insert(known.end(), kind.names.begin(), kind.names.end());
  }
  refuse("a table (`train`) has no task \"{}\"; its tasks are {}, and GLUE's take `glue.folder` instead",
         name, quoted_list(known));
}

bool Pipeline::accepts(const models::SavedModel& model) { return kind_of(model) != nullptr; }

std::string Pipeline::task_of(const models::SavedModel& model) {
  const TaskKind* kind = kind_of(model);
  if (kind == nullptr) return {};
  const std::string& problem = model.head.problem_type;
  return std::ranges::count(kind->names, problem) > 0 ? problem : kind->names.front();
}

// For a model that no task accepts, the default one says what it lacks.
std::unique_ptr<Pipeline> Pipeline::open(const models::SavedModel& model, const InferenceOptions& options) {
  const TaskKind* kind = kind_of(model);
  return (kind != nullptr ? *kind : task_kinds().front()).open(model, options);
}

void Pipeline::write_predictions(const std::filesystem::path& /*table*/, const std::filesystem::path& output,
                                 const TableFormat& /*format*/, const PredictionLayout& /*layout*/) const {
  refuse("this model's answers do not fit the cells of {}; take them as JSON Lines", output.string());
}

}  // namespace levin::tasks
