#include "formats/stored_file.hpp"

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/memory.hpp"

namespace levin::formats {

namespace fs = std::filesystem;

std::string name_of_input(const fs::path& path) { return path == "-" ? "standard input" : path.string(); }

bool is_pipe(const fs::path& path) {
  std::error_code absent;
  return path == "-" || fs::is_other(path, absent);
}

StoredFile::StoredFile(const fs::path& path) : path_(path), name_(name_of_input(path)) {
  if (is_pipe(path)) copy(*open_bytes(path));
}

void StoredFile::copy(ByteSource& source) {
  constexpr std::int64_t kMostBytes = std::int64_t{16} << 30;  // An endless pipe must not fill the disk.
  path_ = scratch_.emplace(temporary_folder(), "levin-records-").path() / "copy";
  AtomicFile file(path_);
  std::int64_t bytes = 0;
  for (std::string_view block = source.read(); !block.empty(); block = source.read()) {
    bytes += std::ssize(block);
    if (bytes > kMostBytes)
      refuse("{} is a pipe with more than the limit of {}; save it as a file", name_,
             format_bytes(kMostBytes));
    file.write(block);
  }
  file.commit();
}

}  // namespace levin::formats
