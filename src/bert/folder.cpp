#include "levin/bert/folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "bert/folder_files.hpp"
#include "bert/hub/cache.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "formats/safetensors.hpp"
#include "levin/trainer.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;

constexpr const char* kShardIndexFile = "model.safetensors.index.json";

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
  refuse("{} has no weights: it needs {}", folder.string(), kWeightsFile);
}

// Older checkpoints keep TensorFlow's words for a layer norm, and a bare encoder has no prefix.
std::string usual_name(std::string name) {
  if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  for (const char* part : {"embeddings.", "encoder.", "pooler."}) {
    if (name.starts_with(part)) return "bert." + name;
  }
  return name;
}

// Some checkpoints store a tied tensor under both of its names, or only under the other one.
void merge_tied(NamedArrays& weights, const std::string& name, const std::string& twin) {
  const auto other = weights.find(twin);
  if (other == weights.end()) return;
  if (weights.try_emplace(name, other->second).first->second == other->second) weights.erase(other);
}

NamedArrays load_weights(const fs::path& folder) {
  NamedArrays weights;
  for (const std::string& file : weight_files(folder)) {
    for (const auto& [name, values] : formats::read_safetensors(folder / file).tensors) {
      if (name.ends_with("embeddings.position_ids")) continue;  // 0, 1, 2, ...: a cache, not a weight
      if (!weights.emplace(usual_name(name), values.cast(DType::f32)).second) {
        refuse("{} holds {} twice, under two spellings", folder.string(), usual_name(name));
      }
    }
  }
  merge_tied(weights, "bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight");
  merge_tied(weights, "cls.predictions.bias", "cls.predictions.decoder.bias");
  return weights;
}

}  // namespace

SavedModel SavedModel::load(const fs::path& folder) {
  SavedModel model{load_config(folder), load_tokenizer(folder), load_head(folder), load_weights(folder)};
  if (model.tokenizer.vocabulary().size() > model.config.vocabulary_size) {
    refuse("{} has a vocabulary of {} tokens, but a model for only {}", folder.string(),
           model.tokenizer.vocabulary().size(), model.config.vocabulary_size);
  }
  return model;
}

LoadReport SavedModel::load_into(Parameters& parameters) const {
  for (const std::string& name : parameters.names()) {
    const auto stored = weights.find(name);
    if (stored != weights.end() && stored->second.shape() != parameters.shape(name)) {
      refuse("the model's tensor {} is {}, but its {} calls for {}", name, to_string(stored->second.shape()),
             kConfigFile, to_string(parameters.shape(name)));
    }
    if (stored == weights.end() && name.starts_with("bert.") && !name.starts_with("bert.pooler.")) {
      refuse("the model's weights lack {}, which its {} calls for", name, kConfigFile);
    }
  }
  if (parameters.contains("cls.predictions.bias") && weights.contains("cls.predictions.decoder.weight")) {
    refuse("the model's masked-word head has weights of its own, and Levin ties them to the word embeddings");
  }
  return parameters.set_all(weights);
}

LoadReport load_whole_encoder(const SavedModel& model, Parameters& parameters) {
  LoadReport report = model.load_into(parameters);
  for (const std::string& name : report.unused) {
    if (name.starts_with("bert.encoder."))
      refuse("the model's weights have {}, for which its {} has no place", name, kConfigFile);
  }
  return report;
}

void expect_word_head(const SavedModel& model) {
  for (const char* part : {"bias", "transform.dense.weight", "transform.dense.bias",
                           "transform.LayerNorm.weight", "transform.LayerNorm.bias"}) {
    if (model.weights.contains(std::string("cls.predictions.") + part)) continue;
    refuse(
        "the model{} has no masked-word head (cls.predictions.{}); use a pretrained one that kept its head",
        model.head.architecture.empty() ? "" : ", a " + model.head.architecture + ",", part);
  }
}

void expect_length(int sequence_length, const Config& config) {
  constexpr int kShortestPair = 5;
  if (sequence_length < kShortestPair)
    refuse("--seq-length must be at least {}, not {}", kShortestPair, sequence_length);
  if (sequence_length > kMostPositions) refuse("--seq-length must be at most {}", kMostPositions);
  if (sequence_length > config.max_positions) {
    refuse("--seq-length is {}, and the model has only {} positions", sequence_length, config.max_positions);
  }
}

void expect_pairs(int token_types) {
  if (token_types < 2) refuse("the model has one token type, and pairs of texts need two");
}

std::vector<std::string> describe(const LoadReport& report) {
  std::vector<std::string> lines;
  if (!report.unused.empty())
    lines.push_back(fmt::format("Tensors left unused: {}", fmt::join(report.unused, ", ")));
  if (!report.newly_made.empty())
    lines.push_back(fmt::format("Tensors newly made: {}", fmt::join(report.newly_made, ", ")));
  return lines;
}

void SavedModel::save(const fs::path& folder) const {
  make_folder(folder);
  const std::string description = config_text(*this);
  const fs::path config_file = folder / kConfigFile;
  // A write that is cut short must not leave the description of one model beside the weights of another.
  if (is_present(config_file) && read_file(config_file) != description) remove_file(config_file);
  formats::write_safetensors(folder / kWeightsFile, {.tensors = weights, .metadata = {{"format", "pt"}}});
  save_tokenizer(tokenizer, head.sequence_length > 0 ? head.sequence_length : config.max_positions, folder);
  write_file(config_file, description);
}

fs::path find_model(const std::string& model, const DownloadOptions& download) {
  fs::path path(model);
  if (is_present(path / kConfigFile)) return path;
  if (is_present(path / kModelFolder / kConfigFile)) return path / kModelFolder;
  refuse_url(path);
  if (is_present(path / "run.json")) {
    const Settings recorded = read_record(path).value_or(RunRecord()).changeable;
    const auto place = recorded.find(kModelFolderSetting);
    if (place != recorded.end() && std::holds_alternative<std::string>(place->second)) {
      const fs::path elsewhere = path / std::get<std::string>(place->second);
      if (is_present(elsewhere / kConfigFile)) return elsewhere.lexically_normal();
    }
    refuse("the run in {} has not saved a model yet; repeat its command to finish it", model);
  }
  if (std::error_code ignored; fs::is_directory(path, ignored))
    refuse("{} is not a model folder: it has no {}", model, kConfigFile);
  if (is_present(path)) refuse("{} is a file; name the folder that holds the model's {}", model, kConfigFile);
  // "runs/tiyn" has the form of a hub name, but the folder "runs" shows that a path was meant.
  if (!is_hub_name(model) || is_present(*path.begin())) refuse("there is no model folder {}", model);
  return download_model(model, download);
}

}  // namespace levin::bert
