#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "core/listing.hpp"
#include "formats/table_options.hpp"

namespace levin::formats {

/// A path that exists is never a glob.
bool is_folder_or_glob(const std::filesystem::path& path);

/// What a folder or a glob holds for one table: its shards, or a text in each file.
struct TableFolder {
  /// Of several splits it takes the `wanted` one, and throws `InputError` if that leaves a doubt. A glob may
  /// have several only if the test split is wanted.
  TableFolder(const std::filesystem::path& folder_or_glob, DataSplit wanted);

  /// For the file of a text: the subfolder that names its class. Empty if the texts have no classes.
  std::string class_of(const std::filesystem::path& file) const;

  /// For a shard: the columns that stand in its path, as in "label=spam/part-0.parquet", with their values.
  std::vector<std::pair<std::string, std::string>> partition_of(const std::filesystem::path& file) const;

  std::string name;            ///< For messages, with the split and the number of files.
  std::string split;           ///< If there were several.
  std::filesystem::path root;  ///< The deepest folder that has all the files.
  Paths files;
  bool holds_texts = false;
  std::vector<std::string> warnings;
};

/// For files that are all read, as the user named them: a warning if they are a training split and another,
/// and else none.
std::vector<std::string> warnings_of_joined_splits(const Paths& files);

}  // namespace levin::formats
