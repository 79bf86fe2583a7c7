#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

namespace levin {

/// A file that is whole or absent. It is written beside its place, under its name plus `kPartialSuffix`,
/// and `commit` syncs and renames it. Without a commit nothing is left, and an earlier file stays.
class AtomicFile {
 public:
  static constexpr std::string_view kPartialSuffix = ".levin-partial";

  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  void write_through(std::span<const std::byte> bytes);
  void flush();
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  std::string pending_;
  int descriptor_;
};

/// Writes a whole file through `AtomicFile`.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// A read-only view of a regular file. Copies share the mapping.
class MappedFile {
 public:
  /// Throws `InputError` if the file cannot be read.
  explicit MappedFile(const std::filesystem::path& path);

  std::span<const std::byte> bytes() const { return {data_.get(), size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_.get()), size_}; }

 private:
  std::shared_ptr<std::byte> data_;
  std::size_t size_ = 0;
};

/// Throws `InputError` if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

/// False too where that cannot be told, as in a folder without permission. Reading or writing then says why.
bool is_present(const std::filesystem::path& path);

/// A file that is absent is no error.
void remove_file(const std::filesystem::path& path);

/// What `errno` means.
std::string last_error();

/// Waits until it holds `flock` on an open file or folder. A file system that has no locks gives none.
void wait_for_lock(int descriptor, const std::stop_token& stop);

/// Makes a folder and those above it. Throws `InputError` if that is not possible.
void make_folder(const std::filesystem::path& path);

/// Throws `InputError`, with advice to mount it, if `path` is a URL such as gs://bucket rather than a file.
void refuse_url(const std::filesystem::path& path);

}  // namespace levin
