#include "core/scratch_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <system_error>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

Descriptor open_folder(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// A folder in use is locked. Where there are no locks, nothing can be known to be abandoned.
void remove_abandoned(const fs::path& parent, const std::string& stem) {
  for (const fs::path& path : entries(parent, stem)) {
    const Descriptor folder = open_folder(path);
    std::error_code ignored;
    if (folder && flock(folder.get(), LOCK_EX | LOCK_NB) == 0) fs::remove_all(path, ignored);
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

fs::path shared_memory_folder() { return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : temporary_folder(); }

}  // namespace levin
