#include "core/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/mapped_file.hpp"

namespace levin {

void write_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

std::string read_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  std::string contents(file.text());
  file.expect_whole();
  return contents;
}

std::string last_error() { return std::generic_category().message(errno); }

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool may_read(const std::filesystem::path& path) { return access(path.c_str(), R_OK) == 0; }
bool may_run(const std::filesystem::path& path) { return access(path.c_str(), X_OK) == 0; }

bool may_open_device(const std::filesystem::path& node) {
  return faccessat(AT_FDCWD, node.c_str(), R_OK | W_OK, AT_EACCESS) == 0;
}

void remove_file(const std::filesystem::path& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) fail("cannot remove {}: {}", path.string(), last_error());
}

void remove_own_file(const std::filesystem::path& path) {
  remove_file(path);
  remove_file(path.string().append(AtomicFile::kPartialSuffix));
}

bool try_lock(int descriptor) { return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

void wait_for_lock(int descriptor, const std::stop_token& stop) {
  while (!try_lock(descriptor)) {
    if (stop.stop_requested()) throw Interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

Descriptor lock_folder(const std::filesystem::path& folder, const std::stop_token& stop) {
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  wait_for_lock(lock.get(), stop);
  return lock;
}

Descriptor claim_folder(const std::filesystem::path& folder) {
  make_folder(folder);
  Descriptor lock(open((folder / "levin.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!lock) refuse("cannot write in the folder {}: {}", folder.string(), last_error());
  if (!try_lock(lock.get())) {
    std::array<char, 300> text{};
    const std::string_view holder(text.data(), lock.read_some(text).value_or(0));
    refuse("another run is still alive in {} ({}); wait for it, stop it, or choose another folder",
           folder.string(), holder.empty() ? "just starting" : holder.substr(0, holder.find('\n')));
  }
  // The number is only for that message, so failing to write it is no error.
  if (ftruncate(lock.get(), 0) == 0) write_all(lock.get(), fmt::format("process {}\n", process_id()));
  return lock;
}

bool has_name(int descriptor, const std::filesystem::path& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void refuse_url(const std::filesystem::path& path) {
  if (path.native().find("://") == std::string::npos || is_present(path)) return;
  refuse(
      "{} is a URL, and Levin reads and writes files; mount it (gcsfuse does that for gs://) or download it",
      path.string());
}

void make_folder(const std::filesystem::path& path) {
  refuse_url(path);
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) refuse("cannot make the folder {}: {}", path.string(), error.message());
}

}  // namespace levin
