#pragma once

#include <filesystem>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace levin::models {

struct SavedModel;

/// The files in `folder` that make up its model: the config first, then the weights, the tokenizer, an
/// adapter and sentence-transformers' modules. They are what `SavedModel::save` replaces.
std::vector<std::filesystem::path> model_files(const std::filesystem::path& folder);

/// Why the model is unfinished, such as "its run was stopped at step 3". It is empty for a complete model.
/// The reason stays with the model if it is saved again.
std::string unfinished_reason(const SavedModel& model);

}  // namespace levin::models

#pragma GCC visibility pop
