#pragma once

#include <filesystem>

#include "core/descriptor.hpp"

/// Naming, moving and watching the entries of folders.
namespace levin {

/// The absolute path of something that need not exist, without links and without a slash at its end.
std::filesystem::path resolved_path(const std::filesystem::path& path);

/// Makes a new name in it durable. Mounted buckets cannot sync a folder and need not, so failure is no error.
void sync_folder(const std::filesystem::path& folder);

/// Within one file system. It makes the folder of `to` if need be.
void move_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// Opens a file only so that `has_name` can tell later whether it is still there. It needs no permission.
Descriptor hold_file(const std::filesystem::path& path);

/// Removes the file that `claim_folder` made, for the holder of that claim.
void remove_claim(const std::filesystem::path& folder);

}  // namespace levin
