#include "train/files/folders.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLockFile = "levin.lock";

int open_lock_file(const fs::path& folder) {
  make_folder(folder);
  const int descriptor = open((folder / kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) refuse("cannot write in the folder {}: {}", folder.string(), last_error());
  return descriptor;
}

// The name is only for the message that another run gives, so failing to write it is no error.
bool write_holder(int descriptor) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string holder = fmt::format("process {} on {}\n", getpid(), host.data());
  return ftruncate(descriptor, 0) == 0 && write(descriptor, holder.data(), holder.size()) > 0;
}

std::string read_holder(int descriptor) {
  std::array<char, 300> text{};
  if (read(descriptor, text.data(), text.size() - 1) <= 0) return "just starting";
  const std::string holder = text.data();
  return holder.substr(0, holder.find('\n'));
}

}  // namespace

FolderLock::FolderLock(const fs::path& folder) : descriptor_(open_lock_file(folder)) {
  // Other errors come from file systems that have no locks. Runs go on there without one.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    const std::string holder = read_holder(descriptor_);
    close(descriptor_);
    refuse("another run is still alive in {} ({}); wait for it, stop it, or choose another folder",
           folder.string(), holder);
  }
  write_holder(descriptor_);
}

FolderLock::~FolderLock() { close(descriptor_); }

std::vector<fs::path> entries_named(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory) {
    refuse("cannot read the folder {}: {}", folder.string(), error.message());
  }
  return entries;
}

void remove_own_file(const fs::path& path) {
  for (const std::string& name : {path.string(), path.string().append(AtomicFile::kPartialSuffix)}) {
    remove_file(name);
  }
}

LogFile::LogFile(fs::path path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) refuse("cannot write {}: {}", path_.string(), last_error());
}

LogFile::~LogFile() { close(descriptor_); }

void LogFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("cannot write {}: {}", path_.string(), last_error());
    if (written > 0) bytes.remove_prefix(written);
  }
}

void LogFile::sync() {
  if (fsync(descriptor_) != 0) fail("cannot write {}: {}", path_.string(), last_error());
}

}  // namespace levin::train
