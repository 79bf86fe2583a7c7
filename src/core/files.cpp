#include "core/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "core/fail.hpp"

namespace levin {
namespace {

constexpr std::size_t kBufferSize = std::size_t{256} << 10;

struct OpenFile {
  int descriptor;
  ~OpenFile() {
    if (descriptor >= 0) close(descriptor);
  }
};

// Makes a rename durable. Mounted buckets cannot sync a folder and need not, so failure is no error.
void sync_folder(const std::filesystem::path& folder) {
  const OpenFile file{open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (file.descriptor >= 0) fsync(file.descriptor);
}

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)),
      partial_path_(path_.string().append(kPartialSuffix)),
      descriptor_(open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  if (descriptor_ >= 0) return;
  const std::string cause = last_error();
  refuse_url(path_);
  refuse("cannot write {}: {}", path_.string(), cause);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!partial_path_.empty()) unlink(partial_path_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (pending_.size() + bytes.size() > kBufferSize) flush();
  if (bytes.size() > kBufferSize) return write_through(bytes);
  pending_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void AtomicFile::commit() {
  flush();
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (rename(partial_path_.c_str(), path_.c_str()) != 0) fail_with_errno();
  partial_path_.clear();
  sync_folder(path_.parent_path());
}

void AtomicFile::write_through(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno();
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void AtomicFile::flush() {
  write_through(std::as_bytes(std::span(pending_)));
  pending_.clear();
}

void AtomicFile::fail_with_errno() const { fail("cannot write {}: {}", path_.string(), last_error()); }

void write_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

MappedFile::MappedFile(const std::filesystem::path& path) {
  refuse_url(path);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const OpenFile file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) {
    refuse("cannot read {}: {}", path.string(), last_error());
  }
  if (!S_ISREG(status.st_mode)) refuse("cannot read {}: it is not a regular file", path.string());
  size_ = status.st_size;
  if (size_ == 0) return;
  void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
  if (mapping == MAP_FAILED) refuse("cannot read {}: {}", path.string(), last_error());
  data_ = {static_cast<std::byte*>(mapping), [size = size_](std::byte* data) { munmap(data, size); }};
}

std::string read_file(const std::filesystem::path& path) { return std::string(MappedFile(path).text()); }

std::string last_error() { return std::generic_category().message(errno); }

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

void remove_file(const std::filesystem::path& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) fail("cannot remove {}: {}", path.string(), last_error());
}

void wait_for_lock(int descriptor, const std::stop_token& stop) {
  while (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (stop.stop_requested()) throw Interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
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
