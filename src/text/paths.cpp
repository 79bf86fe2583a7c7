#include <algorithm>
#include <system_error>

#include "core/fail.hpp"
#include "formats/file_list.hpp"
#include "formats/table_folder.hpp"
#include "formats/table_start.hpp"
#include "levin/corpus.hpp"

namespace levin {

namespace fs = std::filesystem;

std::vector<fs::path> expand_paths(const std::vector<std::string>& paths) {
  formats::FileList list;
  Paths files;
  for (const std::string& path : paths) {
    for (const std::string& pattern : formats::patterns_in(path)) {
      Paths found = list.add(pattern);
      if (formats::is_folder_or_glob(pattern) && std::ranges::any_of(found, formats::has_arrow_extension)) {
        // This refuses several splits. A folder also has the data set's card, which is no part of its text.
        const formats::TableFolder data_set(pattern, formats::DataSplit::unknown);
        if (std::error_code absent; fs::is_directory(pattern, absent)) found = data_set.files;
      }
      files.insert(files.end(), found.begin(), found.end());
    }
  }
  if (files.empty()) refuse("no input was named; give a file, a folder or a glob");
  return files;
}

}  // namespace levin
