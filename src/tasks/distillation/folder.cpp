#include "tasks/distillation/folder.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/folders.hpp"
#include "core/format_version.hpp"
#include "core/listing.hpp"
#include "formats/json.hpp"
#include "levin/stored_run.hpp"
#include "models/folder_files.hpp"
#include "tasks/distillation/targets.hpp"
#include "tasks/inference/seen_rows.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::JsonObject;

constexpr std::string_view kFormat = "levin-distill";
constexpr int kVersion = 1;
constexpr const char* kRecordFile = "distill.json";
constexpr const char* kReportFile = "report.html";
constexpr const char* kStudentsFolder = "students";
constexpr const char* kTargetsFolder = "targets";

std::optional<JsonObject> read_record_file(const fs::path& output) {
  if (!is_present(output / kRecordFile)) return std::nullopt;
  JsonObject file = JsonObject::read(output / kRecordFile);
  if (file.get<std::string>("format", "") != kFormat)
    refuse("{} is not Levin's; move it away, or name another `output`", file.source());
  if (const int version = file.get<int>("version"); version > kVersion)
    refuse_newer_format(file.source(), version, kVersion);
  return file;
}

Json to_json(const MeasuredModel& model) {
  return {{"score", model.score},
          {"metric", model.loss.metric},
          {"loss", {model.loss.value, model.loss.low, model.loss.high}},
          {"agreement", model.agreement ? Json(*model.agreement) : Json()}};
}

MeasuredModel measured_in(const JsonObject& entry, const std::string& name) {
  const auto loss = entry.get<std::vector<double>>("loss");
  if (loss.size() != 3) refuse("{}: a loss must have its value and the ends of its interval", entry.source());
  return {.name = name,
          .score = entry.get<double>("score"),
          .loss = {entry.get<std::string>("metric"), loss[0], loss[1], loss[2]},
          .agreement = entry.has("agreement") ? std::optional(entry.get<double>("agreement")) : std::nullopt};
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path inner = resolved_path(path);
  const fs::path outer = resolved_path(folder);
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace

void DistillationFolder::expect_outside(const fs::path& output, const fs::path& model,
                                        std::string_view role) {
  if (is_within(model, output / models::kModelFolder) || is_within(model, output / kStudentsFolder))
    refuse("{} holds the {}; name another `output`", output.string(), role);
}

void DistillationFolder::expect_usable(const fs::path& output) {
  refuse_url(output);
  if (read_record_file(output)) return;
  for (const char* name : {models::kModelFolder, models::kConfigFile, "run.json", kReportFile, kSeenRowsFile,
                           kStudentsFolder, kTargetsFolder}) {
    if (is_present(output / name))
      refuse("{} is there already and is no distillation's; name another `output`", (output / name).string());
  }
}

DistillationFolder::DistillationFolder(fs::path output, Inputs inputs, bool starts_over)
    : output_(std::move(output)), claim_(claim_folder(output_)), inputs_(std::move(inputs)) {
  const std::optional<JsonObject> file = read_record_file(output_);
  if (file) own_models_ = file->get<std::vector<std::string>>("own_models");
  expect_own_model();
  if (file && starts_over) clear();
  if (!file || starts_over) {
    write();
    return;
  }
  const auto earlier = file->get<JsonObject>("inputs");
  for (const auto& [name, value] : inputs_) {
    if (earlier.get<std::string>(name, "") != value) {
      refuse("{} holds a distillation with other {}; name another `output`, or discard it with `start_over`",
             output_.string(), name);
    }
  }
  const auto measured = file->get<JsonObject>("models");
  for (const std::string& name : measured.keys()) {
    models_[name] = measured_in(measured.get<JsonObject>(name), name);
    fingerprints_[name] = measured.get<JsonObject>(name).get<std::string>("files");
  }
}

fs::path DistillationFolder::targets() const { return output_ / kTargetsFolder; }
fs::path DistillationFolder::run_of(const std::string& student) const {
  return output_ / kStudentsFolder / student;
}
fs::path DistillationFolder::model() const { return output_ / models::kModelFolder; }
fs::path DistillationFolder::report() const { return output_ / kReportFile; }

std::optional<MeasuredModel> DistillationFolder::find(const std::string& name, const fs::path& folder) const {
  if (!models_.contains(name) || !models::has_model(folder)) return std::nullopt;
  if (models::fingerprint_of_files(folder) != fingerprints_.at(name))
    refuse("the model in {} has been changed since it was measured; move it away, and it is trained again",
           folder.string());
  MeasuredModel model = models_.at(name);
  model.folder = folder;
  return model;
}

void DistillationFolder::add(const MeasuredModel& model) {
  models_[model.name] = model;
  fingerprints_[model.name] = models::fingerprint_of_files(model.folder);
  write();
}

void DistillationFolder::expect_own_model() const {
  const std::string present = models::fingerprint_of_files(model());
  if (present.empty() || std::ranges::count(own_models_, present) > 0) return;
  refuse(
      "the model in {} is not the one that was saved there, and is left as it is; move it, or name another "
      "`output`",
      model().string());
}

// The record comes first, so that after a kill either model is known as this folder's.
void DistillationFolder::choose(const fs::path& folder) {
  const auto record_both = [&](const std::string& fingerprint) {
    expect_own_model();
    own_models_ = {models::fingerprint_of_files(model()), fingerprint};
    write();
  };
  models::replace_model(
      model(), [&](const fs::path& draft) { models::copy_model(folder, draft); }, record_both);
  own_models_.erase(own_models_.begin());
  write();
}

// The chosen model stays until there is a new one.
void DistillationFolder::clear() {
  remove_targets(targets());
  for (const fs::path& run : entries(output_ / kStudentsFolder)) {
    if (!read_record(run).value_or(RunRecord()).title.starts_with(kStudentTitle)) continue;
    models::remove_model(run / models::kModelFolder);
    remove_own_file(run / kSeenRowsFile);
    remove_run(run);
  }
}

void DistillationFolder::write() const {
  Json file{{"format", kFormat},
            {"version", kVersion},
            {"inputs", inputs_},
            {"own_models", own_models_},
            {"models", Json::object()}};
  for (const auto& [name, model] : models_) {
    file["models"][name] = to_json(model);
    file["models"][name]["files"] = fingerprints_.at(name);
  }
  formats::write_json(output_ / kRecordFile, file);
}

}  // namespace levin::tasks
