#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "levin/models/folder.hpp"

/// Replacing the model in a folder whole or not at all, with no need for links or for renaming a folder.
///
/// 1. The new model is written in a hidden folder inside, with its config last. From then on it is the model.
/// 2. The folder's own config is removed, its files are exchanged for the new ones, and the new config comes
///    last. So other programs find the old model, the new one, or for a moment none.
/// 3. The hidden folder goes, with its config first.
///
/// After a kill, Levin reads the hidden model if that is whole, and the next replacement clears up.
namespace levin::models {

using FolderAction = std::function<void(const std::filesystem::path& folder)>;

/// `folder`, or the hidden one while that has the model.
std::filesystem::path current_folder(const std::filesystem::path& folder);

/// Whether there is a config, which is the last file of a model to be written.
bool has_model(const std::filesystem::path& folder);

/// Calls `read` on the current folder, and again whenever the model was replaced meanwhile.
void read_whole(const std::filesystem::path& folder, const FolderAction& read);

/// A hash of the current model's files and their names. It is empty if there are none.
std::string fingerprint_of_files(const std::filesystem::path& folder);

/// `write` makes the new model in the folder that it is given. Other writers wait meanwhile, and
/// `before_commit` may still throw. Files that are no
/// part of a model stay.
void replace_model(const std::filesystem::path& folder, const FolderAction& write,
                   const std::function<void(const std::string& new_fingerprint)>& before_commit = {});

/// These write a model in an empty folder, for `replace_model`.
void write_model(const SavedModel& model, const std::filesystem::path& folder);
void copy_model(const std::filesystem::path& from, const std::filesystem::path& to);

/// For files that are made of `source`: takes all below `folder` from those who cannot read that model. One
/// from the hub is no secret.
void limit_access_like(const std::filesystem::path& folder, const SavedModel& source);

/// The folder goes too, if nothing else is in it.
void remove_model(const std::filesystem::path& folder);

}  // namespace levin::models
