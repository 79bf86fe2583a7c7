#include "levin/tasks/export.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"
#include "levin/files.hpp"
#include "levin/models/encoder.hpp"
#include "levin/models/files.hpp"
#include "levin/tasks/loaded_model.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/replacement.hpp"
#include "tasks/export/networks.hpp"
#include "tasks/heads/text_scorer.hpp"
#include "tasks/inference/pooling.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Json;

constexpr const char* kGraphFile = "model.onnx";
constexpr const char* kDataFile = "model.onnx_data";
constexpr auto kFiles =
    std::to_array<const char*>({kGraphFile, kDataFile, models::kConfigFile, text::kPipelineFile,
                                text::kSettingsFile, text::kVocabularyFile});

// In the order of `ScoreFunction`.
constexpr auto kScoreFunctions = std::to_array<const char*>({"none", "sigmoid", "softmax"});

bool holds_export(const fs::path& folder) {
  try {
    const auto config = formats::JsonObject::read(models::current_folder(folder) / models::kConfigFile);
    return config.get<formats::JsonObject>("levin").has("export");
  } catch (const InputError&) {
    return false;
  }
}

// Levin's own hidden files are those of a writer, which may have been killed.
void expect_nothing_else(const fs::path& folder) {
  const bool is_export = holds_export(folder);
  for (const fs::path& entry : checked_entries(folder)) {
    const std::string name = entry.filename();
    if (name.starts_with(".levin-") || (is_export && std::ranges::count(kFiles, name) > 0)) continue;
    refuse("{} holds {}, which is no part of an earlier export; name a new or empty folder", folder.string(),
           name);
  }
}

// A tokenizer that has no types in a pair gives transformers' users none to pass.
std::vector<std::string> zero_fields_of(const Tokenizer& tokenizer) {
  const std::vector<std::int32_t> text{0};
  const std::vector<std::int32_t> types = tokenizer.model_input(text, std::span(text)).types;
  if (std::ranges::count(types, 0) < std::ssize(types)) return {};
  return {"token_type_ids"};
}

// What a program needs, beside the labels, to feed the graph and read it as Levin does.
Json settings_of(const models::SavedModel& model, const TextModel& own, std::vector<std::string>& warnings) {
  Json settings{{"max_length", own.options().sequence_length}};
  std::string prompt;
  if (const auto* embedder = dynamic_cast<const Embedder*>(&own)) {
    const models::SentenceModules& modules = embedder->modules();
    prompt = modules.prompt;
    if (!modules.prompts.empty()) settings["prompts"] = modules.prompts;
    if (!modules.pools_prompt) settings[kPromptLength] = unpooled_tokens(modules, prompt, own.tokenizer());
    if (const std::string usual = models::undeclared_prompt(model); !usual.empty()) {
      warnings.push_back(
          fmt::format("this model was trained with \"{}\" before each text, or \"passage: \" before one that "
                      "is searched. "
                      "Put that before the texts that you give the exported model",
                      usual));
    }
  } else if (dynamic_cast<const TextScorer*>(&own) != nullptr) {
    prompt = models::cross_encoder_settings(model).prompt;
    settings["score_function"] =
        kScoreFunctions.at(static_cast<int>(own_score_function(model, own.head().labels.size())));
  }
  if (!prompt.empty()) settings["prompt"] = prompt;
  return settings;
}

std::string exported_config(models::SavedModel model, const std::string& task, const TextModel& own,
                            Json settings) {
  if (task == "embedding") {
    model.head = {.architecture = fmt::format("{}Model", family_of(model.config).class_prefix)};
  } else if (task != "fill-mask") {
    model.head = own.head();
  }
  if (task == "multi-label" && model.head.thresholds.empty())
    model.head.thresholds.assign(model.head.labels.size(), 0.5);
  Json config = formats::parse_json(config_text(model), models::kConfigFile);
  config["levin"]["export"] = std::move(settings);
  return formats::to_text(config, 2) + '\n';
}

}  // namespace

ExportedModel export_model(const models::SavedModel& model, const fs::path& folder,
                           const ExportOptions& options) {
  if (!options.job.empty() && options.job != "embedding")
    refuse("`job` must be \"embedding\", or be left out for the job that the model was made for");
  if (folder.empty()) refuse("the export needs a folder");
  expect_nothing_else(folder);
  const LoadedModel loaded(model, {.run = {.accelerator = {.kind = AcceleratorKind::cpu, .threads = 1}},
                                   .on_warning = options.on_warning});
  const std::string task = options.job.empty() ? loaded.task() : options.job;
  const TextModel& own = options.job.empty() ? loaded.own() : loaded.embedder();
  const Network network = network_of(model, task, own);
  Example example = models::make_example({.ids = {0}, .types = {0}});
  example.values[kPromptLength] = 0;

  std::vector<std::string> warnings;
  Json settings = settings_of(model, own, warnings);
  settings.update({{"task", task}, {"precision", options.int8 ? "int8" : "32"}});

  OnnxModel written;
  models::replace_model(folder, [&](const fs::path& draft) {
    expect_nothing_else(folder);  // Another writer may have had its turn meanwhile.
    written = export_onnx(network.model, example, draft / kGraphFile,
                          {.output_names = network.outputs,
                           .int8 = options.int8,
                           .zero_fields = zero_fields_of(own.tokenizer()),
                           .max_length = model.config.max_positions});
    text::write_tokenizer(own.tokenizer(), draft,
                          {.max_length = own.options().sequence_length,
                           .takes_types = std::ranges::count(written.inputs, "token_type_ids") > 0});
    write_file(draft / models::kConfigFile, exported_config(model, task, own, settings));
    limit_access_like(draft, model);
  });
  if (written.files.size() == 1) remove_own_file(folder / kDataFile);

  written.files.clear();
  for (const char* name : kFiles) {
    if (is_present(folder / name)) written.files.push_back(folder / name);
  }
  if (options.on_warning) std::ranges::for_each(warnings, options.on_warning);
  return {std::move(written), task};
}

}  // namespace levin::tasks
