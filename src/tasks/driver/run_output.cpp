#include "tasks/driver/run_output.hpp"

#include <algorithm>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/folders.hpp"
#include "core/listing.hpp"
#include "levin/models/files.hpp"
#include "levin/stored_run.hpp"
#include "models/folder_files.hpp"
#include "tasks/driver/run_settings.hpp"
#include "tasks/inference/seen_rows.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

// What matches, and then the folder if nothing else is in it.
void remove_matching(const fs::path& folder, std::initializer_list<const char*> patterns) {
  std::error_code ignored;
  for (const fs::path& entry : entries(folder)) {
    const auto matches = [&](const char* pattern) { return matches_glob(pattern, entry.filename()); };
    if (std::ranges::any_of(patterns, matches)) fs::remove_all(entry, ignored);
  }
  fs::remove(folder, ignored);
}

bool is_refit(const fs::path& folder) {
  const auto record = read_record(folder);
  return record && record->fixed.contains(kFirstRunSetting);
}

}  // namespace

class RunOutput::Start final : public Callback {
 public:
  explicit Start(RunOutput& output) : output_(output) {}

  bool runs_on_every_worker() const override { return false; }
  bool allows_late_logs() const override { return true; }
  void on_start(Run& run) override { output_.on_start(run.state()); }

 private:
  RunOutput& output_;
};

RunOutput::RunOutput(const TrainingOptions& options, Kind kind, fs::path first_run)
    : options_(options),
      kind_(kind),
      output_(options.trainer.output),
      first_run_(std::move(first_run)),
      model_folder_(model_folder_of(options)) {
  const bool starts_over = options.trainer.start_over;
  if (!output_.empty()) {
    place_ = models::place_of(model_folder_, output_);
    earlier_ = read_record(output_);
    if (kind != Kind::search && !starts_over && is_present(output_ / models::kSearchFile))
      refuse("{} holds a search for a rate; name another `output`, or discard it with `start_over`",
             output_.string());
    if (auto stored = models::SavedRecord::read(output_)) {
      record_ = std::move(*stored);
    } else {
      adopt_older_run();
    }
  }
  if (model_folder_.empty()) return;
  // Whoever named the run's folder afterwards would get that model, and not the run's.
  if (!output_.empty() && !read_record(first_run_) &&
      resolved_path(model_folder_) != resolved_path(output_) && models::has_model(output_))
    refuse("{} holds a model, and a run needs a folder of its own; name another `output`", output_.string());
  if (resolved_path(model_folder_) == resolved_path(unfinished_folder()))
    refuse("{} is for the model of a stopped run; name another `model_folder`", model_folder_.string());
  if (models::has_model(unfinished_folder()) && models::unfinished_reason(unfinished_folder()).empty()) {
    refuse("{} holds a model that is not this run's; move it, or name another output folder",
           unfinished_folder().string());
  }
  is_finished_ = !starts_over && !record_.result.empty() && record_.run_hash == hash_of_run();
  const std::string present = models::fingerprint_of_files(model_folder_);
  // With its checkpoints, a finished run can make its model again.
  if (is_finished_ && may_replace(present) && !is_final(present) && has_checkpoints(first_run_))
    is_finished_ = false;
  const bool leaves_it_alone = is_finished_ && record_.fingerprints.contains(place_);
  if (!leaves_it_alone && !may_replace(present))
    refuse_foreign_model("move it, or name another output folder");
}

// Releases 0.1 and 0.2 recorded only the place of their model, and saved one only after some training.
void RunOutput::adopt_older_run() {
  const auto folder = models::recorded_model_folder(output_);
  if (!folder || models::place_of(*folder, output_) != place_ || !models::has_model(model_folder_)) return;
  const std::optional<Result> result = read_result(output_);
  if (!result && !has_checkpoints(output_)) return;
  record_.fingerprints[place_] = {models::fingerprint_of_files(model_folder_)};
  is_adopted_ = result && is_complete(*result);
}

bool RunOutput::may_replace(const std::string& fingerprint) const {
  const auto own = record_.fingerprints.find(place_);
  return fingerprint.empty() ||
         (own != record_.fingerprints.end() && std::ranges::count(own->second, fingerprint) > 0);
}

// A model that the run saved in another place, before it started over, is its own but not its final one.
bool RunOutput::is_final(const std::string& fingerprint) const {
  const auto own = record_.fingerprints.find(record_.place);
  return own != record_.fingerprints.end() && !own->second.empty() && own->second.back() == fingerprint;
}

bool RunOutput::has_final_model() const { return is_final(models::fingerprint_of_files(model_folder_)); }

void RunOutput::refuse_foreign_model(std::string_view then) const {
  if (record_.fingerprints.contains(place_)) {
    refuse("the model in {} has been changed or replaced since this run saved it, and is left as it is; {}",
           model_folder_.string(), then);
  }
  const std::vector<fs::path> files = models::model_files(model_folder_);
  refuse("{} is there already and is not this run's; {}",
         (files.empty() ? model_folder_ : files.front()).string(), then);
}

fs::path RunOutput::unfinished_folder() const {
  return (output_.empty() ? model_folder_ : output_) / models::kUnfinishedFolder;
}

std::shared_ptr<Callback> RunOutput::callback() { return std::make_shared<Start>(*this); }

void RunOutput::on_start(const RunState& state) {
  if (state.output.empty() || std::exchange(has_started_, true)) return;
  const bool starts_over = options_.trainer.start_over;
  is_adopted_ = false;
  record_.place = place_;
  record_.result.clear();
  record_.keeps_checkpoints = options_.keep_checkpoints || (record_.keeps_checkpoints && !starts_over);
  write_record();
  // A search tries a rate that diverged again whenever it resumes, so its step tells nothing.
  if (starts_over || (kind_ != Kind::search && state.output == first_run_ && state.step == 0))
    clear_earlier_run();
}

// All goes but the complete model, which stays until there is a new one.
void RunOutput::clear_earlier_run() {
  std::error_code ignored;
  for (const fs::path& run : inner_runs()) {
    models::remove_model(run / models::kModelFolder);
    if (run != first_run_) remove_run(run);
  }
  if (is_present(output_ / models::kSearchFile)) {
    for (const char* name : {"run.json", "metrics.csv", "report.html"}) {
      if (kind_ == Kind::search) remove_own_file(output_ / name);
    }
    if (kind_ != Kind::search) remove_own_file(output_ / models::kSearchFile);
    fs::remove(output_ / kSearchFolder, ignored);
  }
  models::remove_model(unfinished_folder());
  if (!earlier_) return;
  if (earlier_->changeable.contains("--data")) remove_matching(output_ / "submission", {"*.tsv"});
  if (earlier_->changeable.contains("--input") && kind_ != Kind::pretraining)
    remove_matching(output_ / "tokens", {"tokens-*", "vocab-*.txt"});
}

// Each comes before the one that holds it.
std::vector<fs::path> RunOutput::inner_runs() const {
  std::vector<fs::path> runs;
  if (is_refit(output_ / models::kRefitFolder)) runs.push_back(output_ / models::kRefitFolder);
  if (!is_present(output_ / models::kSearchFile)) return runs;
  for (const fs::path& trial : entries(output_ / kSearchFolder, "lr-")) {
    if (is_refit(trial / models::kRefitFolder)) runs.push_back(trial / models::kRefitFolder);
    runs.push_back(trial);
  }
  return runs;
}

void RunOutput::save_unfinished(models::SavedModel model, const std::string& reason) const {
  if (model_folder_.empty()) return;
  models::mark_unfinished(model, reason);
  model.save(unfinished_folder());
}

void RunOutput::save(const models::SavedModel& model) {
  // Nothing shows whether the model of an older release's finished run has been edited.
  if (model_folder_.empty() || is_adopted_) return;
  replace_model([&](const fs::path& folder) { models::write_model(model, folder); });
}

void RunOutput::replace_model(const models::FolderAction& write) {
  // The record comes first, so that after a kill either model is known as this run's.
  const auto record_both = [&](const std::string& fingerprint) {
    const std::string present = models::fingerprint_of_files(model_folder_);
    if (!may_replace(present))
      refuse_foreign_model("move it, or name another `model_folder`, and repeat the command");
    record_.place = place_;
    record_.fingerprints[place_] = {present, fingerprint};
    write_record();
  };
  models::replace_model(model_folder_, write, record_both);
  std::vector<std::string>& own = record_.fingerprints.at(place_);
  own.erase(own.begin());
}

void RunOutput::finish(std::string result, std::span<const fs::path> quoted_files) {
  if (model_folder_.empty() || is_adopted_) return;
  if (output_.empty()) return models::remove_model(unfinished_folder());
  {
    const Descriptor lock = claim_folder(output_);
    if (options_.keep_checkpoints) record_.keeps_checkpoints = true;
    record_.result = std::move(result);
    record_.run_hash = hash_of_run();
    record_.write(output_, quoted_files);
  }
  tidy();
}

void RunOutput::tidy() const {
  models::remove_model(unfinished_folder());
  if (kind_ == Kind::pretraining) remove_own_file(output_ / kSeenRowsFile);  // Those of the model before.
  if (record_.keeps_checkpoints) return;
  for (const fs::path& run : inner_runs()) remove_checkpoints(run);
  if (kind_ != Kind::search) remove_checkpoints(output_);
}

std::string RunOutput::repeat() {
  const Workers* workers = options_.trainer.workers;
  if (workers != nullptr && workers->rank() != 0) return record_.result;
  const std::string present = models::fingerprint_of_files(model_folder_);
  if (may_replace(present) && !is_final(present)) {
    const fs::path saved = output_ / record_.place;
    if (!is_final(models::fingerprint_of_files(saved))) {
      refuse(
          "the run in {} is finished, but its model is no longer in {} and it kept no checkpoints. To train "
          "again, use `start_over`",
          output_.string(), saved.lexically_normal().string());
    }
    replace_model([&](const fs::path& folder) { models::copy_model(saved, folder); });
    write_record();
  } else if (!is_final(present)) {
    warn(options_,
         {fmt::format("the model in {} is not the one that this run saved, and is left as it is. The "
                      "figures are those of the run's own",
                      model_folder_.string())});
  }
  tidy();
  if (options_.on_message)
    options_.on_message(fmt::format("the run in {} was completed before", output_.string()));
  return record_.result;
}

void RunOutput::write_record() const {
  if (!output_.empty()) record_.write(output_);
}

// A run that starts over writes its run.json before this class hears of it.
std::string RunOutput::hash_of_run() const {
  const fs::path file = first_run_ / "run.json";
  return is_present(file) ? to_hex(checksum(read_file(file))) : "";
}

std::string stopped_at(const Result& result) {
  return fmt::format("its run was stopped at step {}", result.step);
}

}  // namespace levin::tasks
