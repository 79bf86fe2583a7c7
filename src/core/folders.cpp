#include "core/folders.hpp"

#include <fcntl.h>

#include "core/fail.hpp"
#include "core/files.hpp"

namespace levin {

namespace fs = std::filesystem;

fs::path resolved_path(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  const fs::path resolved = fs::weakly_canonical(absolute, error);
  return ((error ? absolute.lexically_normal() : resolved) / "").parent_path();
}

void sync_folder(const fs::path& folder) {
  const Descriptor file(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (file) file.sync();
}

void move_file(const fs::path& from, const fs::path& to) {
  make_folder(to.parent_path());
  std::error_code error;
  fs::rename(from, to, error);
  if (error) fail("cannot write {}: {}", to.string(), error.message());
  sync_folder(to.parent_path());
}

Descriptor hold_file(const fs::path& path) { return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC)); }

void remove_claim(const fs::path& folder) { remove_file(folder / "levin.lock"); }

}  // namespace levin
