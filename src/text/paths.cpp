#include <algorithm>
#include <set>
#include <system_error>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"
#include "levin/corpus.hpp"
#include "text/characters.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

// What systems and unfinished writes leave in a folder, unasked.
bool is_clutter(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name.ends_with(AtomicFile::kPartialSuffix) || name == "__MACOSX" ||
         name == "Thumbs.db" || name == "desktop.ini";
}

class Expansion {
 public:
  void add_list(const std::string& list) {
    if (is_present(list) || list.find(',') == std::string::npos) return add_pattern(list);
    for (std::size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
      end = std::min(list.find(',', begin), list.size());
      const std::string item = list.substr(begin, end - begin);
      if (!item.empty()) add_pattern(is_present(item) ? item : std::string(text::trim(item)));
    }
  }

  std::vector<fs::path> take_files() { return std::move(files_); }

 private:
  void add_pattern(const std::string& pattern) {
    if (is_present(pattern)) {
      if (!add(pattern)) refuse("the folder {} has no files in it", pattern);
      return;
    }
    refuse_url(pattern);
    if (pattern.find_first_of("*?[") == std::string::npos) {
      std::error_code error;
      static_cast<void>(fs::status(pattern, error));
      refuse("cannot read {}: {}", pattern.empty() ? "an empty path" : pattern, error.message());
    }
    if (!add_all(glob_matches(pattern))) refuse("no file matches {}", pattern);
  }

  // These two return whether there was any file, be it one that is listed already.
  bool add_all(const std::vector<fs::path>& paths) {
    bool any = false;
    for (const fs::path& path : paths) any = add(path) || any;
    return any;
  }

  bool add(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    // Taking each folder once also ends a loop of links. A pipe has no canonical name.
    if (!seen_.insert(error ? path : real).second) return true;
    if (!fs::is_directory(path, error)) {
      files_.push_back(path);
      return true;
    }
    Paths children = checked_entries(path);
    std::erase_if(children, [&](const fs::path& child) {
      return is_clutter(child) || fs::is_fifo(child, error) || fs::is_socket(child, error);
    });
    std::ranges::sort(children);
    return add_all(children);
  }

  std::vector<fs::path> files_;
  std::set<fs::path> seen_;
};

}  // namespace

std::vector<fs::path> expand_paths(const std::vector<std::string>& paths) {
  Expansion expansion;
  for (const std::string& list : paths) expansion.add_list(list);
  std::vector<fs::path> files = expansion.take_files();
  if (files.empty()) refuse("no input was named; give a file, a folder or a glob");
  return files;
}

}  // namespace levin
