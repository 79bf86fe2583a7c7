#include "core/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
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

void remove_file(const std::filesystem::path& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) fail("cannot remove {}: {}", path.string(), last_error());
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
