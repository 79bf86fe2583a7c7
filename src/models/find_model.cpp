// From what a user calls a model to its folder.

#include <algorithm>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/folders.hpp"
#include "formats/json.hpp"
#include "hub/cache.hpp"
#include "hub/download.hpp"
#include "models/adapter.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "models/replacement.hpp"
#include "models/run_models.hpp"
#include "models/sentence_modules.hpp"

namespace levin::models {
namespace {

namespace fs = std::filesystem;

bool has_weights(const fs::path& folder) {
  const auto has = [&](const std::string& file) { return is_present(folder / file); };
  return has(kWeightsFile) ||
         (has(kShardIndexFile) && std::ranges::all_of(shards_listed_in(folder / kShardIndexFile), has));
}

bool has_model_files(const fs::path& folder, ModelUse use) {
  const std::optional<fs::path> weights = weights_folder(folder);
  return is_present(folder / kConfigFile) &&
         (use == ModelUse::tokenizer || (weights && has_weights(*weights))) &&
         (is_present(folder / text::kVocabularyFile) || is_present(folder / text::kPipelineFile));
}

void fetch_tokenizer(const std::string& name, hub::Snapshot& snapshot) {
  for (const char* file : {text::kSettingsFile, text::kSpecialTokensFile, text::kAddedTokensFile})
    snapshot.fetch(file);
  const bool has_pipeline = snapshot.fetch(text::kPipelineFile);
  if (snapshot.fetch(text::kVocabularyFile) || has_pipeline) return;
  refuse(
      "{} has neither {} nor {}. Load its tokenizer in transformers, and call save_pretrained to get the "
      "second",
      name, text::kVocabularyFile, text::kPipelineFile);
}

// Some models that call themselves bare encoders have a masked-word head all the same. Sentence models do
// not.
void expect_head(const std::string& name, const Family& family, const std::string& architecture,
                 bool has_modules, ModelUse use) {
  const bool answers = architecture.empty() || architecture.ends_with(kSequenceClassification) ||
                       architecture.ends_with(kTokenClassification) ||
                       architecture.ends_with(kQuestionAnswering);
  const bool fills = architecture.empty() || architecture.ends_with("ForMaskedLM") ||
                     (architecture.ends_with("ForPreTraining") && family.next_sentence_head != nullptr) ||
                     (architecture.ends_with("Model") && !has_modules);
  if (use == ModelUse::fill_mask && !fills)
    refuse("{} ({}) has no masked-word head; use a pretrained model that kept its head", name, architecture);
  if ((use == ModelUse::prediction && !answers) ||
      (use == ModelUse::evaluation && !answers && !fills && !has_modules))
    refuse("{} ({}) has no head that classifies or scores a text; `levin finetune` trains one", name,
           architecture);
}

void fetch_weights(const std::string& name, hub::Snapshot& snapshot) {
  if (snapshot.fetch(kWeightsFile)) return;
  if (snapshot.fetch(kShardIndexFile)) {
    for (const std::string& shard : shards_listed_in(snapshot.folder() / kShardIndexFile)) {
      if (!snapshot.fetch(shard)) refuse("{} lacks {}, which its {} lists", name, shard, kShardIndexFile);
    }
    return;
  }
  if (snapshot.offers("pytorch_model.bin") || snapshot.offers("pytorch_model.bin.index.json")) {
    refuse(
        "{} has its weights only as a Python pickle, pytorch_model.bin, which Levin does not read. Load it "
        "in transformers, and give Levin the folder that save_pretrained writes",
        name);
  }
  refuse_lone_adapter(snapshot.folder(), name);
  refuse("{} has no {}", name, kWeightsFile);
}

// Whatever can refuse the model comes before its weights.
void fetch_model_files(const std::string& name, hub::Snapshot& snapshot, ModelUse use,
                       const hub::DownloadOptions& options) {
  const fs::path folder = snapshot.folder();
  const bool has_adapter = use != ModelUse::tokenizer && snapshot.fetch(kAdapterFile);
  if (!snapshot.fetch(kConfigFile)) {
    refuse_lone_adapter(folder, name);
    refuse("{} has no {}", name, kConfigFile);
  }
  if (use == ModelUse::tokenizer) return fetch_tokenizer(name, snapshot);
  const Family& family = family_in(formats::JsonObject::read(folder / kConfigFile), name);
  fetch_tokenizer(name, snapshot);
  const auto modules = SentenceModules::load(folder, [&](const std::string& file) { snapshot.fetch(file); });
  if (use != ModelUse::any && !has_weights(folder)) {
    expect_embeddings_for(load_tokenizer(folder), load_config(folder), name);
    expect_head(name, family, load_head(folder).architecture, are_known(modules), use);
  }
  if (use == ModelUse::embedding && modules && !modules->refusal.empty()) throw InputError(modules->refusal);

  // Only `finetune` saves a length, and so other tools' models cost no request.
  if (load_head(folder).sequence_length > 0) snapshot.fetch(kScopeFile);
  if (has_adapter) snapshot.fetch(kAdapterWeightsFile);
  const std::string base = adapted_model(folder);
  if (base.empty()) return fetch_weights(name, snapshot);
  const auto fetch_base = [&](hub::Snapshot& of_base) {
    of_base.fetch(kConfigFile);
    fetch_weights(base, of_base);
  };
  hub::download(base, {kConfigFile, has_weights, fetch_base}, options);
}

// The folder's own model, or else that of the run in it: the complete one if there is any.
std::optional<fs::path> model_in(const fs::path& folder) {
  if (has_model(folder)) return folder;
  const bool is_run = is_present(folder / "run.json") || is_present(folder / kSavedFile);
  const auto recorded = is_run ? recorded_model_folder(folder) : std::nullopt;
  for (const fs::path& place : {recorded.value_or(""), folder / kModelFolder, folder / kUnfinishedFolder}) {
    if (place.empty() || !has_model(place)) continue;
    // ".." leads elsewhere from a folder that is a link.
    const fs::path plain = (place / "").lexically_normal().parent_path();
    return resolved_path(plain) == resolved_path(place) ? plain : place;
  }
  if (is_run)
    refuse("the run in {} has not saved a model yet, or that has been moved; repeat its command",
           folder.string());
  return std::nullopt;
}

}  // namespace

fs::path download_model(const std::string& name, const hub::DownloadOptions& options, ModelUse use) {
  const auto are_in = [&](const fs::path& folder) { return has_model_files(folder, use); };
  const auto fetch = [&](hub::Snapshot& snapshot) { fetch_model_files(name, snapshot, use, options); };
  return hub::download(name, {kConfigFile, are_in, fetch, use == ModelUse::tokenizer}, options);
}

fs::path find_model(const std::string& model, const hub::DownloadOptions& download, ModelUse use) {
  const fs::path path(model);
  const fs::path above = (path / "").parent_path().parent_path();
  const bool is_in_run = (path / "").parent_path().filename() == kModelFolder && !above.empty();
  if (auto folder = model_in(path)) {
    const std::string warning = unfinished_warning(*folder, is_in_run && *folder == path ? above : path);
    if (!warning.empty() && download.on_warning) download.on_warning(warning);
    return *folder;
  }
  refuse_url(path);
  if (is_in_run && has_model(above / kUnfinishedFolder)) {
    refuse("the run in {} has no complete model yet; repeat its command to finish it, or name {}",
           above.string(), (above / kUnfinishedFolder).string());
  }
  refuse_lone_adapter(path, model);
  if (std::error_code ignored; fs::is_directory(path, ignored))
    refuse("{} is not a model folder: it has no {}", model, kConfigFile);
  if (is_present(path)) refuse("{} is a file; name the folder that holds the model's {}", model, kConfigFile);
  // "runs/tiyn" has the form of a hub name, but the folder "runs" shows that a path was meant.
  if (!hub::ModelName::parse(model) || is_present(*path.begin()))
    refuse("there is no model folder {}", model);
  return download_model(model, download, use);
}

}  // namespace levin::models
