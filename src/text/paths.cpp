#include <algorithm>
#include <system_error>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/file_list.hpp"
#include "formats/table_folder.hpp"
#include "formats/table_start.hpp"
#include "levin/corpus.hpp"
#include "text/characters.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> patterns_in(const std::string& list) {
  if (is_present(list) || list.find(',') == std::string::npos) return {list};
  std::vector<std::string> patterns;
  for (std::size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
    end = std::min(list.find(',', begin), list.size());
    const std::string item = list.substr(begin, end - begin);
    if (!item.empty()) patterns.push_back(is_present(item) ? item : std::string(text::trim(item)));
  }
  return patterns;
}

}  // namespace

std::vector<fs::path> expand_paths(const std::vector<std::string>& paths) {
  formats::FileList list;
  Paths files;
  for (const std::string& path : paths) {
    for (const std::string& pattern : patterns_in(path)) {
      Paths found = list.add(pattern);
      // A data set's card is no part of its text.
      if (std::error_code absent;
          fs::is_directory(pattern, absent) && std::ranges::any_of(found, formats::has_arrow_extension))
        found = formats::TableFolder(pattern, formats::DataSplit::unknown).files;
      files.insert(files.end(), found.begin(), found.end());
    }
  }
  if (files.empty()) refuse("no input was named; give a file, a folder or a glob");
  return files;
}

}  // namespace levin
