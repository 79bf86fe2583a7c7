#include "core/scratch_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>
#include <string>
#include <system_error>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

Descriptor open_folder(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// A folder in use is locked. Where there are no locks, nothing can be known to be abandoned.
void remove_abandoned(const fs::path& parent, const std::string& stem) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().native().starts_with(stem)) continue;
    const Descriptor folder = open_folder(entry->path());
    std::error_code ignored;
    if (folder && flock(folder.get(), LOCK_EX | LOCK_NB) == 0) fs::remove_all(entry->path(), ignored);
  }
}

}  // namespace

ScratchFolder::ScratchFolder(const fs::path& parent, std::string_view prefix) {
  // The owner is in the name, so that root leaves the folders of others alone.
  const std::string stem = fmt::format("{}.scratch-{}-", prefix, geteuid());
  remove_abandoned(parent, stem);
  // Until it is locked, another process may take the new folder for an abandoned one.
  while (!lock_ || !try_lock(lock_.get()) || !has_name(lock_.get(), path_)) {
    std::string name = parent / (stem + "XXXXXX");
    if (mkdtemp(name.data()) == nullptr) refuse("cannot write in {}: {}", parent.string(), last_error());
    path_ = name;
    lock_ = open_folder(path_);
    if (!lock_ && errno != ENOENT) fail("cannot open {}: {}", name, last_error());
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path temporary_folder() {
  const std::string folder = environment_variable("TMPDIR").value_or("");
  return folder.empty() ? "/tmp" : folder;
}

}  // namespace levin
