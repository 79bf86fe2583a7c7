#pragma once

#include <filesystem>
#include <string>

#include "levin/models/folder.hpp"

/// A PEFT adapter in a model's folder, which transformers applies when it loads the model.
namespace levin::models {

inline constexpr const char* kAdapterFile = "adapter_config.json";
inline constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";

/// Changes the weights as the folder's adapter does. Throws `InputError` for any but a plain LoRA.
void merge_adapter(const std::filesystem::path& folder, SavedModel& model);

/// The hub name of the model whose weights an adapter from the hub adapts, if that is not its own repository.
/// Those beside it may have been merged already, and transformers does not read them. Else it is empty.
std::string adapted_model(const std::filesystem::path& folder);

/// For a folder that lacks a config or weights. Throws `InputError` if it has an adapter.
void refuse_lone_adapter(const std::filesystem::path& folder, const std::string& name);

}  // namespace levin::models
