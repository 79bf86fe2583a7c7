#pragma once

#include <filesystem>
#include <vector>

#pragma GCC visibility push(default)

namespace levin::models {

/// The files in `folder` that make up its model: the config first, then the weights, the tokenizer, an
/// adapter and sentence-transformers' modules. They are what `SavedModel::save` replaces.
std::vector<std::filesystem::path> model_files(const std::filesystem::path& folder);

}  // namespace levin::models

#pragma GCC visibility pop
