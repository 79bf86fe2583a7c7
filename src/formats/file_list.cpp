#include "formats/file_list.hpp"

#include <algorithm>
#include <system_error>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/cells.hpp"

namespace levin::formats {
namespace {

namespace fs = std::filesystem;

// What systems, Excel and unfinished writes leave in a folder, unasked.
bool is_clutter(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with(AtomicFile::kPartialSuffix) ||
         name == "__MACOSX" || name == "Thumbs.db" || name == "desktop.ini";
}

}  // namespace

std::vector<std::string> patterns_in(const std::string& list) {
  if (is_present(list) || list.find(',') == std::string::npos) return {list};
  std::vector<std::string> patterns;
  for (std::size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
    end = std::min(list.find(',', begin), list.size());
    const std::string item = list.substr(begin, end - begin);
    if (!item.empty()) patterns.push_back(is_present(item) ? item : std::string(trimmed(item)));
  }
  return patterns;
}

Paths FileList::add(const std::string& pattern) {
  Paths files;
  if (is_present(pattern)) {
    if (!add_one(pattern, files)) refuse("the folder {} has no files in it", pattern);
    return files;
  }
  refuse_url(pattern);
  if (pattern.find_first_of("*?[") == std::string::npos) {
    std::error_code error;
    static_cast<void>(fs::status(pattern, error));
    refuse("cannot read {}: {}", pattern.empty() ? "an empty path" : pattern, error.message());
  }
  if (!add_all(glob_matches(pattern), files)) refuse("no file matches {}", pattern);
  return files;
}

bool FileList::add_all(const Paths& paths, Paths& files) {
  bool any = false;
  for (const fs::path& path : paths) any = add_one(path, files) || any;
  return any;
}

bool FileList::add_one(const fs::path& path, Paths& files) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  // Taking each folder once also ends a loop of links. A pipe has no canonical name.
  if (!seen_.insert(error ? path : real).second) return true;
  if (!fs::is_directory(path, error)) {
    files.push_back(path);
    return true;
  }
  Paths children = checked_entries(path);
  std::erase_if(children, [&](const fs::path& child) {
    return is_clutter(child) || fs::is_fifo(child, error) || fs::is_socket(child, error);
  });
  std::ranges::sort(children);
  return add_all(children, files);
}

}  // namespace levin::formats
