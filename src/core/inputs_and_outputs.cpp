#include "levin/files.hpp"

#include <map>

#include "core/fail.hpp"
#include "core/listing.hpp"

namespace levin {

namespace fs = std::filesystem;

Paths files_matching(const fs::path& folder, const fs::path& pattern) {
  Paths matches{folder};
  for (const fs::path& part : pattern) {
    Paths next;
    for (const fs::path& above : matches) {
      for (const fs::path& entry : entries(above)) {
        if (matches_glob(part, entry.filename())) next.push_back(entry);
      }
    }
    matches = std::move(next);
  }
  Paths files;
  std::error_code error;
  for (const fs::path& match : matches) {
    if (fs::is_regular_file(match, error)) files.push_back(match);
    for (fs::recursive_directory_iterator entry(match, error), end; entry != end; entry.increment(error)) {
      if (entry->is_regular_file(error)) files.push_back(entry->path());
    }
  }
  return files;
}

void expect_no_input_among(const Paths& outputs, const Paths& inputs, std::string_view output_name) {
  // Only a plain file has a size, and only files of one size need to be compared.
  std::multimap<std::uintmax_t, fs::path> by_size;
  std::error_code error;
  for (const fs::path& output : outputs) {
    if (const std::uintmax_t size = fs::file_size(output, error); !error) by_size.emplace(size, output);
  }
  for (const fs::path& input : inputs) {
    const fs::path file = input == "-" ? "/dev/stdin" : input;
    const auto [first, last] = by_size.equal_range(fs::file_size(file, error));
    for (auto output = first; output != last; ++output) {
      if (!fs::equivalent(file, output->second, error)) continue;
      const std::string name = input == "-" ? "standard input" : input.string();
      refuse("{} is the input{}, and would be written over; name another {}", output->second.string(),
             input == output->second ? "" : " (" + name + ')', output_name);
    }
  }
}

}  // namespace levin
