#include "core/access.hpp"

#include <sys/stat.h>

#include <set>
#include <system_error>

#include "core/descriptor.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

// Which of a new file's `group` and all others have `right` at `path`, as a mask for the new file's mode.
// `right` is the bit of others, such as `S_IROTH`.
mode_t who_may(mode_t right, const fs::path& path, gid_t group) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  const bool others_may = (status.st_mode & right) != 0;
  const bool group_may = (status.st_mode & right << 3U) != 0;
  if (others_may && group_may) return S_IRWXG | S_IRWXO;
  return group_may && status.st_gid == group ? S_IRWXG : 0;
}

std::set<fs::path> folders_above(const fs::path& path) {
  std::error_code absent;
  std::set<fs::path> folders;
  fs::path folder = fs::weakly_canonical(fs::absolute(path, absent), absent);
  while (folder.has_relative_path()) folders.insert(folder = folder.parent_path());
  return folders;
}

}  // namespace

void limit_access(const fs::path& file, std::span<const fs::path> sources) {
  std::error_code absent;
  if (fs::is_regular_file(file, absent)) limit_access(Descriptor::open_to_read(file).get(), file, sources);
}

// Failure is no error, as some file systems have no modes.
void limit_access(int descriptor, const fs::path& place, std::span<const fs::path> sources) {
  struct stat own {};
  if (sources.empty() || fstat(descriptor, &own) != 0) return;
  mode_t allowed = S_IRWXG | S_IRWXO;
  std::set<fs::path> folders;
  for (const fs::path& source : sources) {
    const fs::path path = source == "-" ? "/dev/stdin" : source;
    allowed &= who_may(S_IROTH, path, own.st_gid);
    folders.merge(folders_above(path));
    std::error_code failed;
    for (fs::recursive_directory_iterator below(path, failed), end; !failed && below != end;
         below.increment(failed))
      allowed &= who_may(S_IROTH, below->path(), own.st_gid);
  }
  // A folder that is above both keeps the same people from both.
  for (const fs::path& folder : folders_above(place)) folders.erase(folder);
  for (const fs::path& folder : folders) allowed &= who_may(S_IXOTH, folder, own.st_gid);
  fchmod(descriptor, own.st_mode & (S_IRWXU | allowed));
}

}  // namespace levin
