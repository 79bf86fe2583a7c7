#include "models/run_models.hpp"

#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/folders.hpp"
#include "core/format_version.hpp"
#include "levin/models/files.hpp"
#include "levin/stored_run.hpp"
#include "models/folder_files.hpp"
#include "models/replacement.hpp"

namespace levin::models {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::JsonObject;

constexpr std::string_view kFormat = "levin-saved";
constexpr int kVersion = 1;

// A record that is private to another user must not keep this one from the model.
std::optional<SavedRecord> readable_record(const fs::path& run) {
  return may_read(run / kSavedFile) ? SavedRecord::read(run) : std::nullopt;
}

bool is_unfinished(const fs::path& run) {
  if (const auto record = readable_record(run)) return record->result.empty();
  const auto is_stopped = [](const fs::path& folder) {
    const auto result = read_result(folder);
    return read_record(folder) && !(result && is_complete(*result));
  };
  return is_stopped(run) || is_stopped(run / kRefitFolder);
}

Json settings_of(const SavedModel& model) {
  return model.other_settings.empty() ? Json::object()
                                      : formats::parse_json(model.other_settings, "the model's settings");
}

std::string reason_in(const JsonObject& config) {
  return config.has("levin") ? config.get<JsonObject>("levin").get<std::string>("unfinished", "") : "";
}

std::string warning_for(const fs::path& folder, const std::string& reason) {
  return fmt::format("the model in {} is unfinished: {}. Repeat the run's command to finish it",
                     folder.string(), reason);
}

}  // namespace

std::optional<SavedRecord> SavedRecord::read(const fs::path& run) {
  if (run.empty() || !is_present(run / kSavedFile)) return std::nullopt;
  const auto file = JsonObject::read(run / kSavedFile);
  if (file.get<std::string>("format", "") != kFormat)
    refuse("{} is not Levin's; move it away, or choose another output folder", file.source());
  if (const int version = file.get<int>("version"); version > kVersion)
    refuse_newer_format(file.source(), version, kVersion);
  SavedRecord record{.place = file.get<std::string>("model_folder"),
                     .keeps_checkpoints = file.get<bool>("keeps_checkpoints"),
                     .result = file.has("result") ? formats::to_text(file.json().at("result")) : "",
                     .run_hash = file.get<std::string>("run_hash", "")};
  const auto models = file.get<JsonObject>("models");
  for (const std::string& place : models.keys())
    record.fingerprints[place] = models.get<std::vector<std::string>>(place);
  return record;
}

void SavedRecord::write(const fs::path& run, std::span<const fs::path> sources) const {
  Json file{{"format", kFormat},
            {"version", kVersion},
            {"model_folder", place},
            {"models", fingerprints},
            {"keeps_checkpoints", keeps_checkpoints}};
  if (!result.empty()) {
    file["result"] = formats::parse_json(result, "the run's result");
    file["run_hash"] = run_hash;
  }
  AtomicFile output(run / kSavedFile);
  output.limit_access(sources);
  output.write(formats::to_text(file, 2) + '\n');
  output.commit();
}

std::string place_of(const fs::path& model_folder, const fs::path& run) {
  // "model" may be a link to another disk, and then moves with the run.
  if (resolved_path(model_folder) == resolved_path(run / kModelFolder)) return kModelFolder;
  return resolved_path(model_folder).lexically_relative(resolved_path(run)).string();
}

std::optional<fs::path> recorded_model_folder(const fs::path& run) {
  if (const auto saved = readable_record(run)) return run / saved->place;
  if (is_present(run / kSearchFile))
    return run / JsonObject::read(run / kSearchFile).get<std::string>("model_folder");
  const auto record = read_record(run);
  if (!record) return std::nullopt;
  const auto place = record->changeable.find(kModelFolderSetting);
  if (place == record->changeable.end() || !std::holds_alternative<std::string>(place->second))
    return std::nullopt;
  return run / std::get<std::string>(place->second);
}

void mark_unfinished(SavedModel& model, const std::string& reason) {
  Json settings = settings_of(model);
  settings["levin"]["unfinished"] = reason;
  model.other_settings = formats::to_text(settings);
}

void remove_unfinished_mark(SavedModel& model) {
  Json settings = settings_of(model);
  if (settings.erase("levin") > 0) model.other_settings = formats::to_text(settings);
}

std::string unfinished_reason(const SavedModel& model) {
  if (model.other_settings.empty()) return "";
  return reason_in(JsonObject::parse(model.other_settings, "the model's settings"));
}

std::string unfinished_reason(const fs::path& folder) {
  if (!has_model(folder)) return "";
  std::string reason;
  read_whole(folder,
             [&](const fs::path& current) { reason = reason_in(JsonObject::read(current / kConfigFile)); });
  return reason;
}

std::string unfinished_warning(const SavedModel& model) {
  const std::string reason = unfinished_reason(model);
  return reason.empty() ? "" : warning_for(model.origin, reason);
}

std::string unfinished_warning(const fs::path& folder, const fs::path& run) try {
  if (const std::string reason = unfinished_reason(folder); !reason.empty())
    return warning_for(folder, reason);
  if (!is_present(folder / kConfigFile)) {
    return fmt::format(
        "the model in {} is whole, but its files are not all in their place, so other programs cannot open "
        "it. "
        "If the command that saved it was killed, repeat that command",
        folder.string());
  }
  if (run.empty() || !is_unfinished(run)) return "";
  return fmt::format("the run in {} is unfinished, so the model in {} is not its final one", run.string(),
                     folder.string());
} catch (const InputError&) {
  return "";  // Loading names a damaged config, and the records beside a model may be another program's.
}

}  // namespace levin::models
