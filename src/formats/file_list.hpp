#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "core/listing.hpp"

namespace levin::formats {

/// The items of a list with commas. A path that exists is one item.
std::vector<std::string> patterns_in(const std::string& list);

/// Collects the files that a user names, each once.
class FileList {
 public:
  /// Gives the new files of a file, a folder or a glob. One that exists is taken literally. A folder has all
  /// files below it but hidden ones, sorted by name. Throws `InputError` if it names no file, or is a URL.
  Paths add(const std::string& pattern);

 private:
  // These two return whether there was any file, be it one that is listed already.
  bool add_all(const Paths& paths, Paths& files);
  bool add_one(const std::filesystem::path& path, Paths& files);

  std::set<std::filesystem::path> seen_;
};

}  // namespace levin::formats
