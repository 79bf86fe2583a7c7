#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "formats/json.hpp"
#include "levin/models/folder.hpp"
#include "text/tokenizer_files.hpp"

/// The three parts of a model folder: its configuration, its tokenizer and its weights.
namespace levin::models {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kScopeFile = "in_scope.safetensors";
inline constexpr const char* kShardIndexFile = "model.safetensors.index.json";

/// The model's folder inside a run's.
inline constexpr const char* kModelFolder = "model";

/// The setting of a run that says where, from the run's folder, its model is.
inline constexpr const char* kModelFolderSetting = "model folder";

inline constexpr int kMostPositions = 1 << 16;

/// `SavedModel::load`, with another tokenizer than the folder's.
SavedModel load_with(const Tokenizer& tokenizer, const std::filesystem::path& folder);

/// `load_into` for inference, where an encoder with a layer left out would give wrong answers unnoticed.
LoadReport load_whole_encoder(const SavedModel& model, Parameters& parameters);

/// The same, and no part of the head may be missing.
void load_whole_model(const SavedModel& model, Parameters& parameters);

/// Throws `InputError` unless this length holds a pair, and the model has positions for it.
void expect_length(int sequence_length, const Config& config);

/// The same, unless the model has a row for each token.
void expect_embeddings_for(const Tokenizer& tokenizer, const Config& config, const std::string& model);

std::set<std::string> shards_listed_in(const std::filesystem::path& index_file);

/// A field's number of tokens. It is 0 for the huge number by which transformers says that there is no limit.
int length_limit(const formats::JsonObject& file, const std::string& key);

/// For `SavedModel::max_length` and `SavedModel::is_e5`.
int load_max_length(const std::filesystem::path& folder);
bool holds_e5(const std::filesystem::path& folder);

/// The folder that has the model's weights: its own, or that of `adapted_model`, if the cache has one.
std::optional<std::filesystem::path> weights_folder(const std::filesystem::path& folder);

HeadInfo load_head(const std::filesystem::path& folder);
std::string load_other_settings(const std::filesystem::path& folder);
std::string config_text(const SavedModel& model);

/// Throws `InputError` if a vocabulary or a casing was asked for that is not the one of `owner`.
void expect_agreement(const Tokenizer& known, const std::string& owner,
                      const std::filesystem::path& vocabulary, std::optional<bool> cased);

}  // namespace levin::models
