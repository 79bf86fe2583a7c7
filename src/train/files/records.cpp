#include "train/files/records.hpp"

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/format_version.hpp"
#include "formats/json.hpp"
#include "levin/version.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::JsonObject;

constexpr std::string_view kRunFormat = "levin-run";
constexpr int kRunVersion = 1;

// JSON has no NaN or infinity, so those are kept as text.
Json to_json(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }

MetricValues read_metrics(const JsonObject& object) {
  MetricValues metrics;
  for (const std::string& name : object.keys()) {
    const bool is_text = object.json().at(name).is_string();
    metrics[name] =
        is_text ? std::strtod(object.get<std::string>(name).c_str(), nullptr) : object.get<double>(name);
  }
  return metrics;
}

Json to_json(const Settings::mapped_type& value) {
  if (const auto* number = std::get_if<double>(&value)) return to_json(*number);
  return std::visit([](const auto& held) { return Json(held); }, value);
}

// For metrics and settings.
template <class Value, class Order>
Json to_json(const std::map<std::string, Value, Order>& values) {
  Json object = Json::object();
  for (const auto& [name, value] : values) object[name] = to_json(value);
  return object;
}

Settings read_settings(const JsonObject& object) {
  Settings settings;
  for (const auto& [name, value] : object.json().items()) {
    if (value.is_boolean()) {
      settings[name] = object.get<bool>(name);
    } else if (value.is_number_integer()) {
      settings[name] = object.get<std::int64_t>(name);
    } else if (value.is_number()) {
      settings[name] = object.get<double>(name);
    } else {
      settings[name] = object.get<std::string>(name);
    }
  }
  return settings;
}

Json to_json(const Speed& speed) {
  return {{"step_seconds", speed.step_seconds},
          {"examples_per_second", speed.examples_per_second},
          {"tokens_per_second", speed.tokens_per_second}};
}

Speed read_speed(const JsonObject& object) {
  return {.step_seconds = object.get<double>("step_seconds"),
          .examples_per_second = object.get<double>("examples_per_second"),
          .tokens_per_second = object.get<double>("tokens_per_second")};
}

Json to_json(const std::optional<Result::Best>& best) {
  return best ? Json{{"step", best->step}, {"value", best->value}} : Json();
}

std::optional<Result::Best> read_best(const JsonObject& parent, const std::string& key = "best") {
  if (!parent.has(key)) return std::nullopt;
  const auto best = parent.get<JsonObject>(key);
  return Result::Best{.step = best.get<std::int64_t>("step"), .value = best.get<double>("value")};
}

Status read_status(const JsonObject& object, const std::string& key) {
  const auto name = object.get<std::string>(key);
  for (const Status status :
       {Status::finished, Status::early_stopped, Status::interrupted, Status::time_limit}) {
    if (to_string(status) == name) return status;
  }
  refuse("{}: \"{}\" is not a status", object.source(), name);
}

Json to_json(const RunDescription& run) {
  const Json hardware = {{"accelerator", to_string(run.info.accelerator)},
                         {"platform", run.info.platform},
                         {"devices", run.info.devices},
                         {"workers", run.info.workers},
                         {"threads", run.info.threads},
                         {"description", run.info.description}};
  return {{"levin", version()},
          {"title", run.application.title},
          {"settings", to_json(run.application.fixed)},
          {"changeable_settings", to_json(run.application.changeable)},
          {"trainer", {{"settings", to_json(run.fixed)}, {"changeable_settings", to_json(run.changeable)}}},
          {"checkpoint_folder", run.checkpoint_folder.string()},
          {"parameters", run.parameters},
          {"precision", run.info.precision},
          {"hardware", hardware}};
}

RunDescription read_description(const JsonObject& object) {
  const auto hardware = object.get<JsonObject>("hardware");
  const auto trainer = object.get<JsonObject>("trainer");
  return {.application = {.title = object.get<std::string>("title"),
                          .fixed = read_settings(object.get<JsonObject>("settings")),
                          .changeable = read_settings(object.get<JsonObject>("changeable_settings"))},
          .fixed = read_settings(trainer.get<JsonObject>("settings")),
          .changeable = read_settings(trainer.get<JsonObject>("changeable_settings")),
          .checkpoint_folder = object.get<std::string>("checkpoint_folder"),
          .info = {.accelerator = parse_accelerator_kind(hardware.get<std::string>("accelerator")),
                   .platform = hardware.get<std::string>("platform"),
                   .devices = hardware.get<int>("devices"),
                   .workers = hardware.get<int>("workers"),
                   .threads = hardware.get<int>("threads"),
                   .precision = object.get<std::string>("precision"),
                   .description = hardware.get<std::string>("description")},
          .parameters = object.get<std::string>("parameters")};
}

Json to_json(const Result& result) {
  return {{"status", to_string(result.status)},
          {"step", result.step},
          {"metrics", to_json(result.metrics)},
          {"best", to_json(result.best)},
          {"speed", to_json(result.speed)}};
}

Result read_result(const JsonObject& object) {
  return {.status = read_status(object, "status"),
          .step = object.get<std::int64_t>("step"),
          .metrics = read_metrics(object.get<JsonObject>("metrics")),
          .speed = read_speed(object.get<JsonObject>("speed")),
          .best = read_best(object)};
}

std::string runner_up_key(std::size_t index) { return fmt::format("best_{}", index + 2); }

// A run that has no use for one of these leaves it out.
void add_optional_progress(const Progress& progress, Json& object) {
  for (std::size_t i = 0; i < progress.runners_up.size(); ++i)
    object[runner_up_key(i)] = to_json(progress.runners_up[i]);
  if (progress.rate_factor != 1) object["rate_factor"] = progress.rate_factor;
  if (progress.found_rate) object["found_rate"] = *progress.found_rate;
  if (progress.found_parts) object["found_parts"] = *progress.found_parts;
  if (!progress.start.empty()) object["start"] = to_json(progress.start);
  if (const auto& place = progress.stream) {
    object["stream"] = {{"epoch", place->epoch},
                        {"examples", place->examples},
                        {"ends_epoch", place->ends_epoch},
                        {"hashed", place->hashed},
                        {"hash", place->hash}};
  }
}

void read_optional_progress(const JsonObject& object, Progress& progress) {
  while (const auto next = read_best(object, runner_up_key(progress.runners_up.size())))
    progress.runners_up.push_back(*next);
  progress.rate_factor = object.get("rate_factor", 1.0);
  if (object.has("found_rate")) progress.found_rate = object.get<double>("found_rate");
  if (object.has("found_parts")) progress.found_parts = std::max(object.get<int>("found_parts"), 1);
  if (object.has("start")) progress.start = read_settings(object.get<JsonObject>("start"));
  if (!object.has("stream")) return;
  const auto place = object.get<JsonObject>("stream");
  progress.stream = {place.get<std::int64_t>("epoch"), place.get<std::int64_t>("examples"),
                     place.get<bool>("ends_epoch"), place.get("hashed", std::int64_t{0}),
                     place.get("hash", std::string())};
}

}  // namespace

std::vector<Result::Best> Progress::ranking() const {
  std::vector<Result::Best> all = runners_up;
  if (best) all.insert(all.begin(), *best);
  return all;
}

std::optional<RunFile> read_run_file(const fs::path& folder) {
  const fs::path path = folder / kRunFile;
  if (!is_present(path)) return std::nullopt;
  int version = 0;
  try {
    const auto object = JsonObject::read(path);
    if (object.get<std::string>("format") != kRunFormat) refuse("it has another format");
    version = object.get<int>("version");
    if (version <= kRunVersion) {
      RunFile file{read_description(object)};
      if (object.has("result")) file.result = read_result(object.get<JsonObject>("result"));
      return file;
    }
  } catch (const InputError& error) {
    refuse("{} is damaged or is not Levin's; move it away, or choose another output folder ({})",
           path.string(), error.what());
  }
  refuse_newer_format(path.string(), version, kRunVersion);
}

void write_run_file(const fs::path& folder, const RunFile& file) {
  Json object = to_json(file.description);
  object["format"] = kRunFormat;
  object["version"] = kRunVersion;
  if (file.result) object["result"] = to_json(*file.result);
  formats::write_json(folder / kRunFile, object);
}

std::string encode_state(const SavedState& state) {
  const Progress& progress = state.progress;
  RunDescription description = state.description;
  description.checkpoint_folder.clear();  // Whoever reads a checkpoint has found it.
  Json object = {{"run", to_json(description)},
                 {"step", progress.step},
                 {"logged_step", progress.logged_step},
                 {"step_concluded", progress.step_concluded},
                 {"completed", progress.completed ? Json(to_string(*progress.completed)) : Json()},
                 {"step_metrics", to_json(progress.step_metrics)},
                 {"step_details", to_json(progress.step_details)},
                 {"validation_metrics", to_json(progress.validation_metrics)},
                 {"best", to_json(progress.best)},
                 {"best_metrics", to_json(progress.best_metrics)},
                 {"speed", to_json(progress.speed)},
                 {"callbacks", progress.callback_states}};
  add_optional_progress(progress, object);
  return formats::to_text(object, 2) + '\n';
}

SavedState decode_state(std::string_view text, std::string source) {
  const auto object = JsonObject::parse(text, std::move(source));
  Progress progress{.step = object.get<std::int64_t>("step"),
                    .logged_step = object.get<std::int64_t>("logged_step"),
                    .step_concluded = object.get<bool>("step_concluded"),
                    .step_metrics = read_metrics(object.get<JsonObject>("step_metrics")),
                    .step_details = read_metrics(object.get<JsonObject>("step_details")),
                    .validation_metrics = read_metrics(object.get<JsonObject>("validation_metrics")),
                    .best = read_best(object),
                    .best_metrics = read_metrics(object.get<JsonObject>("best_metrics")),
                    .speed = read_speed(object.get<JsonObject>("speed"))};
  if (progress.step < 0) refuse("{}: the step is negative", object.source());
  if (object.has("completed")) progress.completed = read_status(object, "completed");
  read_optional_progress(object, progress);
  const auto callbacks = object.get<JsonObject>("callbacks");
  for (const std::string& name : callbacks.keys())
    progress.callback_states[name] = callbacks.get<std::string>(name);
  return {read_description(object.get<JsonObject>("run")), std::move(progress)};
}

std::string setting_text(const Settings::mapped_type& value) {
  const Json read_back = Json::parse(formats::to_text(to_json(value)));
  return read_back.is_string() ? read_back.get<std::string>() : read_back.dump();
}

}  // namespace levin::train
