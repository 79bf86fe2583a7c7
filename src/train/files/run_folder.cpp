#include "train/files/run_folder.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "train/files/checkpoint_owner.hpp"
#include "train/files/differences.hpp"
#include "train/files/logs.hpp"
#include "train/report/report.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;

bool has_checkpoints(const fs::path& folder) { return !CheckpointStore(folder, 1).empty(); }

// Those that are kept, the one being written and the best, unless the run is too short to write so many.
std::int64_t most_checkpoints(const TrainerOptions& options, std::int64_t steps_left) {
  const std::int64_t saves = steps_left / std::max<std::int64_t>(options.checkpoints.every_steps, 1);
  return std::min<std::int64_t>(options.checkpoints.keep, saves) +
         (options.monitor ? std::min<std::int64_t>(options.checkpoints.keep_best, steps_left + 1) : 0) + 1;
}

}  // namespace

SavedState read_state(const fs::path& checkpoint) {
  return decode_state(read_file(checkpoint / kStateFile), (checkpoint / kStateFile).string());
}

RunFolder::RunFolder(const TrainerOptions& options, RunDescription description, Comparable comparable)
    : options_(options),
      description_(std::move(description)),
      comparable_(std::move(comparable)),
      checkpoints_(checkpoint_folder(options.output, options.checkpoints.folder), options.checkpoints.keep) {
  if (!read_run_file(options.output)) refuse_foreign_files();
  refuse_foreign_checkpoints();
  output_lock_ = claim_folder(options.output);
  const fs::path& elsewhere = options.checkpoints.folder;
  if (std::error_code ignored; !elsewhere.empty() && !fs::equivalent(elsewhere, options.output, ignored)) {
    checkpoint_lock_ = claim_folder(elsewhere);
  }
  if (options.start_over) return;
  // Only under the lock is it certain that the file will not change.
  if (auto file = read_run_file(options.output)) {
    earlier_.push_back(std::move(file->description));
    refuse_other_settings();
    refuse_moved_checkpoints();
    if (file->result && checkpoints_.empty()) {
      refuse(
          "the run in {} got to step {}, but its checkpoints are gone; what it made is left as it is. To "
          "train again "
          "from the start, use `start_over`",
          options.output.string(), file->result->step);
    }
  }
}

fs::path RunFolder::find_resume(const CheckpointStore::Say& say) {
  const auto folder = options_.start_over ? std::nullopt : checkpoints_.find_newest(say);
  if (!folder) return {};
  earlier_.push_back(read_state(*folder).description);
  refuse_other_settings();
  return *folder;
}

void RunFolder::complete_description(const RunState& state) {
  description_.info = state.info;
  description_.parameters = describe(state.parameters);
  refuse_other_settings();
}

void RunFolder::begin(std::int64_t checkpoint_bytes, std::int64_t steps_left) {
  checkpoints_.check_space(checkpoint_bytes, most_checkpoints(options_, steps_left));
  const fs::path folder = checkpoint_folder(options_.output, options_.checkpoints.folder);
  if (options_.start_over) {
    // The earlier run may have kept its checkpoints in another place.
    if (const auto before = own_checkpoint_folder(options_.output)) CheckpointStore(*before, 1).remove_all();
    checkpoints_.remove_all();
    remove_logs(options_.output);
    remove_own_file(options_.output / kReportFile);
  }
  mark_owner(folder, options_.output);
  write_run_file(options_.output, {description_});
}

void RunFolder::save(const Progress& progress, const NamedArrays& arrays) {
  Checkpoint checkpoint = split_state(arrays);
  checkpoint.state = encode_state({description_, progress});
  std::set<std::int64_t> best_steps;
  for (const Result::Best& best : progress.ranking()) best_steps.insert(best.step);
  checkpoints_.save(progress.step, std::move(checkpoint), best_steps);
}

void RunFolder::record(const Result& result) {
  // A complete run that is only asked for its result again keeps the record of the hardware that trained it.
  RunFile file = read_run_file(options_.output).value_or(RunFile{description_});
  file.result = result;
  write_run_file(options_.output, file);
}

void RunFolder::refuse_foreign_files() const {
  if (has_checkpoints(checkpoint_folder(options_.output, {}))) return;
  std::vector<std::string> names = options_.record.files;
  names.insert(names.end(), {std::string(kMetricsFile), std::string(kReportFile)});
  for (const std::string& name : names) {
    if (std::error_code ignored; fs::exists(fs::symlink_status(options_.output / name, ignored))) {
      refuse(
          "{} is not the folder of a Levin run, and a run would write over its {}; choose another output "
          "folder",
          options_.output.string(), name);
    }
  }
}

void RunFolder::refuse_foreign_checkpoints() const {
  const fs::path folder = checkpoint_folder(options_.output, options_.checkpoints.folder);
  const auto owner = other_owner(folder, options_.output, options_.start_over);
  if (!owner) return;
  refuse("{} holds the checkpoints of {}; name another `checkpoints.folder`", folder.string(),
         owner->empty() ? "another run" : "the run in " + owner->string());
}

void RunFolder::refuse_moved_checkpoints() const {
  const fs::path before = checkpoint_folder(options_.output, earlier_.front().checkpoint_folder);
  if (checkpoints_.empty() && has_checkpoints(before)) {
    refuse("the checkpoints of the run in {} are in {}; give that as `checkpoints.folder`, or move them",
           options_.output.string(), before.string());
  }
}

void RunFolder::refuse_other_settings() const {
  RunDescription now = description_;
  for (const RunDescription& earlier : earlier_) {
    now.fixed = comparable_(earlier.fixed);
    expect_same_settings(options_, earlier, now);
  }
}

void expect_same_settings(const TrainerOptions& options, const RunDescription& then,
                          const RunDescription& now) {
  if (const std::vector<std::string> lines = differences(then, now); !lines.empty())
    refuse_other_run(options, lines);
}

void refuse_other_run(const TrainerOptions& options, const std::vector<std::string>& differences) {
  std::string list;
  for (const std::string& line : differences) list += "  " + line + '\n';
  const std::string& advice = options.record.new_run_advice;
  refuse(
      "{} holds a run with other settings:\n{}To resume it, give the earlier ones. To discard it, use "
      "`start_over`.\nTo start a new run from these weights, {}.",
      options.output.string(), list,
      advice.empty() ? "load the file that levin::latest_weights names, and train into another folder"
                     : advice);
}

}  // namespace levin::train

namespace levin {

std::optional<RunRecord> read_record(const std::filesystem::path& output) {
  const auto file = train::read_run_file(output);
  return file ? std::optional(file->description.application) : std::nullopt;
}

std::shared_ptr<Precision> read_precision(const std::filesystem::path& output) {
  const auto file = output.empty() ? std::nullopt : train::read_run_file(output);
  try {
    return file ? precision_named(file->description.info.precision) : nullptr;
  } catch (const InputError&) {
    return nullptr;  // A user's own. Its absence is named when the settings are compared.
  }
}

std::optional<std::filesystem::path> latest_weights(const std::filesystem::path& output) {
  const auto checkpoints = train::recorded_checkpoint_folder(output);
  if (!checkpoints) return std::nullopt;
  train::CheckpointStore store(*checkpoints, 1);
  const auto folder = store.find_newest([](const std::string& /*message*/) {});
  return folder ? std::optional(*folder / train::kWeightsFile) : std::nullopt;
}

std::vector<std::filesystem::path> best_weights(const std::filesystem::path& output) {
  const auto latest = latest_weights(output);
  if (!latest) return {};
  const train::CheckpointStore store(latest->parent_path().parent_path(), 1);
  std::vector<std::filesystem::path> files;
  for (const Result::Best& best : train::read_state(latest->parent_path()).progress.ranking())
    files.push_back(store.find_step(best.step) / train::kWeightsFile);
  return files;
}

}  // namespace levin
