#include <algorithm>

#include "core/fail.hpp"
#include "tasks/driver/task.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {

namespace {

bool fits(const JobKind& kind, const Source& source) {
  try {
    return kind.fits != nullptr && kind.fits(source);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

bool is_task(const std::string& name) {
  return std::ranges::any_of(
      job_kinds(), [&](const JobKind& kind) { return kind.create_task != nullptr && kind.is_named(name); });
}

// The same command must work with the other task, so that one gets the user's columns, and every row. The
// first rows rule most tasks out, which spares them a pass over a large file.
std::string other_task_for(const FinetuneOptions& options, const JobKind& tried) {
  if (formats::is_pipe(options.train)) return {};
  const TableFormat guessed{
      .header = options.format.header, .encoding = options.format.encoding, .sheet = options.format.sheet};
  if (fits(tried, {.path = options.train, .format = guessed, .is_sample = true})) return {};
  TableFormat format = options.format;
  format.skip_bad_rows = false;
  const Source sample{.path = options.train, .format = format, .is_sample = true};
  const Source whole{.path = options.train, .format = format};
  for (const JobKind& kind : job_kinds()) {
    if (&kind != &tried && fits(kind, sample) && fits(kind, whole)) return kind.names.front();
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
