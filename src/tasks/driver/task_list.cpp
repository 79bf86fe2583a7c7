#include <algorithm>

#include "core/fail.hpp"
#include "tasks/driver/task.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {

namespace {

bool fits(const JobKind& kind, const Source& sample) {
  try {
    return kind.fits != nullptr && kind.fits(sample);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

bool is_task(const std::string& name) {
  return std::ranges::any_of(
      job_kinds(), [&](const JobKind& kind) { return kind.create_task != nullptr && kind.is_named(name); });
}

// The columns that were named are for the task that was tried, so each task guesses its own.
std::string other_task_for(const FinetuneOptions& options, const JobKind& tried) {
  if (std::error_code absent; !std::filesystem::is_regular_file(options.train, absent)) return {};
  const Source sample{.path = options.train,
                      .format = {.header = options.format.header, .encoding = options.format.encoding},
                      .is_sample = true};
  if (fits(tried, sample)) return {};
  for (const JobKind& kind : job_kinds()) {
    if (&kind != &tried && fits(kind, sample)) return kind.names.front();
  }
  return {};
}

const JobKind& task_named(const std::string& name) {
  std::vector<std::string> known;
  for (const JobKind& kind : job_kinds()) {
    if (kind.create_task == nullptr) continue;
    if (name.empty() || kind.is_named(name)) return kind;
    known.insert(known.end(), kind.names.begin(), kind.names.end());
  }
  refuse("a table (`train`) has no task \"{}\"; its tasks are {}, and GLUE's take `glue.folder` instead",
         name, quoted_list(known));
}

}  // namespace levin::tasks
