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
  /// Of a folder's splits it takes the `wanted` one, and throws `InputError` if that leaves a doubt, or if a
  /// glob has several.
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

}  // namespace levin::formats
