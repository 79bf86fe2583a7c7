#include "core/listing.hpp"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

Paths list_folder(const fs::path& folder, std::string_view prefix, std::error_code& error) {
  Paths found;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with(prefix)) found.push_back(entry->path());
  }
  std::ranges::sort(found, {},
                    [](const fs::path& path) { return std::pair(path.native().size(), path.native()); });
  return found;
}

}  // namespace

Paths entries(const fs::path& folder, std::string_view prefix) {
  std::error_code ignored;
  return list_folder(folder, prefix, ignored);
}

Paths checked_entries(const fs::path& folder, std::string_view prefix) {
  std::error_code error;
  Paths found = list_folder(folder, prefix, error);
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    refuse("cannot read the folder {}: {}", folder.string(), error.message());
  return found;
}

Paths glob_matches(const std::string& pattern) {
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only the expansion of "~" is unsafe, and that is not asked for.
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  Paths matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(matches);
  return matches;
}

bool matches_glob(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace levin
