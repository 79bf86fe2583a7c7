#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "levin/bert/folder.hpp"

/// The three parts of a model folder: its configuration, its tokenizer and its weights.
namespace levin::bert {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kVocabularyFile = "vocab.txt";
inline constexpr const char* kSettingsFile = "tokenizer_config.json";
inline constexpr const char* kPipelineFile = "tokenizer.json";

/// All that `SavedModel::save` writes.
inline constexpr std::array kModelFiles{kConfigFile, kWeightsFile, kVocabularyFile, kSettingsFile,
                                        kPipelineFile};

/// The model's folder inside a run's.
inline constexpr const char* kModelFolder = "model";

/// The setting of a run that says where, from the run's folder, its model is.
inline constexpr const char* kModelFolderSetting = "model folder";

inline constexpr int kMostPositions = 1 << 16;

/// `load_into` for inference, where an encoder with a layer left out would give wrong answers unnoticed.
LoadReport load_whole_encoder(const SavedModel& model, Parameters& parameters);

/// Throws `InputError` unless the model can predict masked words.
void expect_word_head(const SavedModel& model);

/// Throws `InputError` unless this length holds a pair, and the model has positions for it.
void expect_length(int sequence_length, const Config& config);

/// The same, unless it can tell the two texts of a pair apart.
void expect_pairs(int token_types);

HeadInfo load_head(const std::filesystem::path& folder);
std::string config_text(const SavedModel& model);

/// Throws `InputError` if a vocabulary or a casing was asked for that is not the one of `owner`.
void expect_agreement(const Tokenizer& known, const std::string& owner,
                      const std::filesystem::path& vocabulary, std::optional<bool> cased);

void save_tokenizer(const Tokenizer& tokenizer, int max_length, const std::filesystem::path& folder);

}  // namespace levin::bert
