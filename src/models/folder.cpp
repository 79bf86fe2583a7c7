#include "levin/models/folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "formats/safetensors.hpp"
#include "hub/cache.hpp"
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

std::set<std::string> weight_files(const fs::path& folder) {
  if (is_present(folder / kWeightsFile)) return {kWeightsFile};
  if (is_present(folder / kShardIndexFile)) return shards_listed_in(folder / kShardIndexFile);
  for (const char* pickle : {"pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (!is_present(folder / pickle)) continue;
    refuse(
        "{} has its weights only as a pickle ({}), which can run code and which Levin does not read; open it "
        "in transformers and call save_pretrained to get {}",
        folder.string(), pickle, kWeightsFile);
  }
  refuse_lone_adapter(folder, folder.string());
  refuse("{} has no weights: it needs {}", folder.string(), kWeightsFile);
}

// Some checkpoints store a tied tensor under both of its names, or only under the other one.
void merge_tied(NamedArrays& weights, const std::string& name, const std::string& twin) {
  const auto other = weights.find(twin);
  if (other == weights.end() || name == twin) return;
  if (weights.try_emplace(name, other->second).first->second == other->second) weights.erase(other);
}

void merge_tied(NamedArrays& weights, const TensorNames& names) {
  merge_tied(weights, names.word_embeddings, names.word_decoder + ".weight");
  merge_tied(weights, names.word_bias, names.word_decoder + ".bias");
}

NamedArrays load_weights(const fs::path& folder, const Family& family, formats::Loading loading) {
  NamedArrays weights;
  for (const std::string& file : weight_files(folder)) {
    for (const auto& [name, values] : formats::read_safetensors(folder / file, loading).tensors) {
      if (name.ends_with("embeddings.position_ids")) continue;  // 0, 1, 2, ...: a cache, not a weight
      const bool is_float = values.dtype() == DType::f32 || values.dtype() == DType::bf16;
      if (!is_float && name.ends_with("weight")) {
        refuse(
            "{} holds {} as integers, and Levin does not read quantized weights; use the model from which "
            "they were made",
            folder.string(), name);
      }
      const std::string current = family.name_in_model(name);
      if (!weights.emplace(current, values.cast(DType::f32)).second)
        refuse("{} holds {} twice, under two spellings", folder.string(), current);
    }
  }
  merge_tied(weights, family.names);
  return weights;
}

SavedModel read_files(const fs::path& folder, formats::Loading loading, const Tokenizer* tokenizer) {
  // In this order: an unknown family is the better reason to refuse a model than its tokenizer.
  SavedModel model{load_config(folder), tokenizer != nullptr ? *tokenizer : text::read_tokenizer(folder),
                   load_head(folder)};
  expect_embeddings_for(model.tokenizer, model.config, folder.string());
  const Family& family = family_of(model.config);
  const std::optional<fs::path> weights = weights_folder(folder);
  if (!weights) refuse("{} adapts {}, which is not in the cache", folder.string(), adapted_model(folder));
  model.weights = load_weights(*weights, family, loading);
  if (is_present(folder / kAdapterFile)) {
    merge_adapter(folder, model);
    merge_tied(model.weights, family.names);
  }
  model.other_settings = load_other_settings(folder);
  if (const std::string reason = unfinished_reason(folder); !reason.empty()) mark_unfinished(model, reason);
  model.modules = SentenceModules::load(folder);
  model.max_length = load_max_length(folder);
  model.is_e5 = holds_e5(folder);
  model.revision = hub::cached_commit(folder);
  model.origin = folder;
  if (is_present(folder / kScopeFile))
    model.in_scope = formats::read_safetensors(folder / kScopeFile).tensors;
  return model;
}

SavedModel read_model(const fs::path& folder, formats::Loading loading,
                      const Tokenizer* tokenizer = nullptr) {
  std::optional<SavedModel> model;
  read_whole(folder, [&](const fs::path& current) { model = read_files(current, loading, tokenizer); });
  return std::move(model.value());
}

int max_length_of(const SavedModel& model) {
  if (model.head.sequence_length > 0) return model.head.sequence_length;
  const bool is_stated = model.modules && model.modules->max_length > 0;
  return is_stated ? std::min(model.modules->max_length, model.config.max_positions)
                   : model.config.max_positions;
}

}  // namespace

std::set<std::string> shards_listed_in(const fs::path& index_file) {
  const auto places = formats::JsonObject::read(index_file).get<formats::JsonObject>("weight_map");
  std::set<std::string> shards;
  for (const std::string& tensor : places.keys()) {
    const auto shard = places.get<std::string>(tensor);
    if (fs::path(shard).has_parent_path()) {
      refuse("{} names '{}', which is outside its folder", index_file.string(), shard);
    }
    shards.insert(shard);
  }
  return shards;
}

std::optional<fs::path> weights_folder(const fs::path& folder) {
  const std::string base = adapted_model(folder);
  return base.empty() ? folder : hub::ModelCache(hub::ModelName::parse(base).value()).last_snapshot();
}

int length_limit(const formats::JsonObject& file, const std::string& key) {
  const double limit = file.get(key, 0.0);
  return limit > 0 && limit <= kMostPositions ? static_cast<int>(limit) : 0;
}

// "max_len" is the older name.
int load_max_length(const fs::path& folder) {
  if (!is_present(folder / text::kSettingsFile)) return 0;
  const auto settings = formats::JsonObject::read(folder / text::kSettingsFile);
  return length_limit(settings, settings.has("model_max_length") ? "model_max_length" : "max_len");
}

Tokenizer load_tokenizer(const fs::path& folder) {
  std::optional<Tokenizer> tokenizer;
  read_whole(folder, [&](const fs::path& current) { tokenizer = text::read_tokenizer(current); });
  return tokenizer.value();
}

void expect_agreement(const Tokenizer& known, const std::string& owner, const fs::path& vocabulary,
                      std::optional<bool> cased) {
  if (cased && *cased != known.options().cased) {
    refuse("{} is {}, and this run was asked to be {}", owner, known.options().cased ? "cased" : "uncased",
           *cased ? "cased" : "uncased");
  }
  if (vocabulary.empty()) return;
  const Vocabulary given = Vocabulary::load(vocabulary);
  if (given.fingerprint() != known.vocabulary().fingerprint()) {
    refuse("{} ({} tokens) is not the vocabulary of {} ({} tokens); leave out `vocabulary` to use that one",
           vocabulary.string(), given.size(), owner, known.vocabulary().size());
  }
}

void expect_embeddings_for(const Tokenizer& tokenizer, const Config& config, const std::string& model) {
  if (tokenizer.vocabulary().size() <= config.vocabulary_size) return;
  refuse("{} has a vocabulary of {} tokens, but a model for only {}", model, tokenizer.vocabulary().size(),
         config.vocabulary_size);
}

SavedModel SavedModel::load(const fs::path& folder) { return read_model(folder, formats::Loading::copied); }

SavedModel SavedModel::map(const fs::path& folder) { return read_model(folder, formats::Loading::mapped); }

SavedModel load_with(const Tokenizer& tokenizer, const fs::path& folder) {
  return read_model(folder, formats::Loading::copied, &tokenizer);
}

LoadReport SavedModel::load_into(Parameters& parameters) const {
  const TensorNames& names = family_of(config).names;
  const std::string words = names.word_embeddings.substr(names.encoder.size() + 1);
  for (const std::string& name : parameters.names()) {
    if (name.ends_with(words) && !parameters.contains(names.word_embeddings)) {
      refuse(
          "the encoder has {}, where the model has {}: build it in encoder_scope(parameters.root(), config)",
          name, names.word_embeddings);
    }
    const auto stored = weights.find(name);
    if (stored != weights.end() && stored->second.shape() != parameters.shape(name)) {
      refuse("the model's tensor {} is {}, but its {} calls for {}", name, to_string(stored->second.shape()),
             kConfigFile, to_string(parameters.shape(name)));
    }
    if (stored == weights.end() && is_below(name, names.encoder) && !is_below(name, names.pooler)) {
      refuse("the model's weights lack {}, which its {} calls for", name, kConfigFile);
    }
  }
  if (parameters.contains(names.word_bias) && weights.contains(names.word_decoder + ".weight")) {
    refuse("the model's masked-word head has weights of its own, and Levin ties them to the word embeddings");
  }
  return parameters.set_all(weights);
}

LoadReport load_whole_encoder(const SavedModel& model, Parameters& parameters) {
  LoadReport report = model.load_into(parameters);
  for (const std::string& name : report.unused) {
    if (is_below(name, family_of(model.config).names.layers))
      refuse("the model's weights have {}, for which its {} has no place", name, kConfigFile);
  }
  return report;
}

void load_whole_model(const SavedModel& model, Parameters& parameters) {
  const LoadReport report = load_whole_encoder(model, parameters);
  if (!report.newly_made.empty()) refuse("the model's weights lack {}", report.newly_made.front());
}

void expect_length(int sequence_length, const Config& config) {
  constexpr int kShortestPair = 5;
  if (sequence_length < kShortestPair)
    refuse("`sequence_length` must be at least {}, not {}", kShortestPair, sequence_length);
  if (sequence_length > kMostPositions) refuse("`sequence_length` must be at most {}", kMostPositions);
  if (sequence_length > config.max_positions) {
    refuse("`sequence_length` is {}, and the model has only {} positions", sequence_length,
           config.max_positions);
  }
}

std::vector<std::string> describe(const LoadReport& report) {
  std::vector<std::string> lines;
  if (!report.unused.empty())
    lines.push_back(fmt::format("Tensors left unused: {}", fmt::join(report.unused, ", ")));
  if (!report.newly_made.empty())
    lines.push_back(fmt::format("Tensors newly made: {}", fmt::join(report.newly_made, ", ")));
  return lines;
}

void write_model(const SavedModel& model, const fs::path& folder) {
  formats::write_safetensors(folder / kWeightsFile,
                             {.tensors = model.weights, .metadata = {{"format", "pt"}}});
  text::write_tokenizer(model.tokenizer, folder,
                        {.max_length = max_length_of(model),
                         .takes_types = family_of(model.config).takes_types && model.config.token_types > 1});
  if (!model.in_scope.empty()) formats::write_safetensors(folder / kScopeFile, {.tensors = model.in_scope});
  if (model.modules) model.modules->save(folder);
  write_file(folder / kConfigFile, config_text(model));
}

void SavedModel::save(const fs::path& folder) const {
  replace_model(folder, [&](const fs::path& draft) { write_model(*this, draft); });
}

}  // namespace levin::models
