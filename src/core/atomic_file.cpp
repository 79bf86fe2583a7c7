#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

#include "core/access.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/folders.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBufferSize = std::size_t{256} << 10;
constexpr const char* kOwnDescriptors = "/proc/self/fd";

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

bool names_a_descriptor(const fs::path& path) {
  std::error_code absent;
  return fs::equivalent(folder_of(path), kOwnDescriptors, absent);
}

// Where `path` leads, which need not exist. /dev/stdout and its like lead to a descriptor, and no further.
fs::path with_links_followed(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error) && !names_a_descriptor(path); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

// Failure is no error: only root gives a file away, and some file systems have no modes.
bool copy_owner_and_mode(const struct stat& from, int descriptor) {
  const bool owned = fchown(descriptor, from.st_uid, from.st_gid) == 0 ||
                     fchown(descriptor, static_cast<uid_t>(-1), from.st_gid) == 0;
  return fchmod(descriptor, from.st_mode & ACCESSPERMS) == 0 && owned;
}

}  // namespace

AtomicFile::AtomicFile(fs::path path, Staging staging) : path_(std::move(path)) {
  const fs::path end = with_links_followed(path_);
  std::error_code absent;
  const fs::file_status status = fs::symlink_status(end, absent);
  if (!fs::exists(status) || fs::is_regular_file(status)) {
    target_ = end;
    open_staged(staging);
    return;
  }
  // Opened anew, a descriptor's file would get a second offset, and the shell would write over the rows.
  file_ = Descriptor(names_a_descriptor(end) ? fcntl(std::stoi(end.filename()), F_DUPFD_CLOEXEC, 0)
                                             : open(end.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (!file_) refuse_with_errno();
}

AtomicFile::~AtomicFile() {
  if (owns_partial_) unlink(partial_.c_str());
}

void AtomicFile::open_staged(Staging staging) {
  struct stat earlier {};
  const bool replaces = stat(target_.c_str(), &earlier) == 0;
  if (replaces && access(target_.c_str(), W_OK) != 0) refuse_with_errno();
  partial_ = target_.string().append(kPartialSuffix);
  remove_abandoned_partial();
  if (staging == Staging::unnamed && is_present(kOwnDescriptors))
    file_ = Descriptor(open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (file_) {
    try_lock(file_.get());
  } else {
    create_partial();
  }
  if (replaces) copy_owner_and_mode(earlier, file_.get());
  // The lock must outlast `close`, which is where some file systems report a failed write.
  lock_ = Descriptor(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
}

// Until it is locked, another writer may take the new file for an abandoned one.
void AtomicFile::create_partial() {
  while (!owns_partial_) {
    file_ = Descriptor(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file_ && errno != EEXIST) refuse_with_errno();
    owns_partial_ = file_ && try_lock(file_.get()) && has_name(file_.get(), partial_);
    if (!owns_partial_) {
      file_ = Descriptor();
      remove_abandoned_partial();
    }
  }
}

// A link cannot replace a file, so the way there leads through a rename.
void AtomicFile::link_partial() {
  const std::string unnamed = fmt::format("{}/{}", kOwnDescriptors, file_.get());
  while (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, partial_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    if (errno != EEXIST) fail_with_errno();
    remove_abandoned_partial();
  }
  owns_partial_ = true;
}

void AtomicFile::remove_abandoned_partial() const {
  const Descriptor other(open(partial_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!other && errno == ENOENT) return;
  if (!other) refuse_with_errno();
  // A writer that is about to commit is worth waiting for.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (!try_lock(other.get())) {
    if (std::chrono::steady_clock::now() > deadline)
      refuse("another process is writing {}; wait for it, or name another file", path_.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (has_name(other.get(), partial_)) remove_file(partial_);
}

void AtomicFile::limit_access(std::span<const fs::path> sources) {
  if (!target_.empty()) levin::limit_access(file_.get(), target_, sources);
}

void AtomicFile::write(std::string_view bytes) {
  if (target_.empty()) return write_through(bytes);
  if (pending_.size() + bytes.size() > kBufferSize) flush();
  if (bytes.size() > kBufferSize) return write_through(bytes);
  pending_ += bytes;
}

void AtomicFile::rewrite_start(std::string_view bytes) {
  flush();
  if (pwrite(file_.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) fail_with_errno();
}

void AtomicFile::commit() {
  if (!target_.empty()) {
    flush();
    if (!file_.sync()) fail_with_errno();
    if (!owns_partial_) link_partial();
  }
  if (close(file_.release()) != 0) fail_with_errno();
  if (target_.empty()) return;
  if (rename(partial_.c_str(), target_.c_str()) != 0) fail_with_errno();
  owns_partial_ = false;
  lock_ = Descriptor();
  sync_folder(folder_of(target_));
}

void AtomicFile::write_through(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) fail_with_errno();
}

void AtomicFile::flush() {
  write_through(pending_);
  pending_.clear();
}

void AtomicFile::refuse_with_errno() const {
  const std::string cause = last_error();
  refuse_url(path_);
  refuse("cannot write {}: {}", path_.string(), cause);
}

void AtomicFile::fail_with_errno() const { fail("cannot write {}: {}", path_.string(), last_error()); }

}  // namespace levin
