#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "core/descriptor.hpp"

namespace levin {

/// The one way to write a file. A plain one is whole or absent: until `commit`, an earlier one stays as it
/// is, and the new one then has its mode. A link is followed. A pipe or a device is written as the bytes
/// come.
///
/// Of two writers, the later commit wins, or the second is refused. Their bytes never mix.
class AtomicFile {
 public:
  /// What the new file has after its name, if it needs a name before it is in place.
  static constexpr std::string_view kPartialSuffix = ".levin-partial";

  /// An unnamed file goes with its process, even after SIGKILL. Where the file system has no such files, as
  /// NFS, a named one is taken, which the next writer clears.
  enum class Staging : std::uint8_t { unnamed, named };

  explicit AtomicFile(std::filesystem::path path, Staging staging = Staging::unnamed);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  /// For a file that quotes `sources` or is made of them, before the first write. See core/access.hpp.
  void limit_access(std::span<const std::filesystem::path> sources);

  void write(std::string_view bytes);
  void write(std::span<const std::byte> bytes) {
    write(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  void commit();

  /// Writes over the first bytes, for a header that counts what follows it. A pipe or a device cannot.
  bool can_rewrite() const { return !target_.empty(); }
  void rewrite_start(std::string_view bytes);

 private:
  void open_staged(Staging staging);
  void create_partial();
  void link_partial();
  void remove_abandoned_partial() const;
  void write_through(std::string_view bytes);
  void flush();
  [[noreturn]] void refuse_with_errno() const;
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;     // As it was given.
  std::filesystem::path target_;   // With its links followed. Empty for a pipe or a device.
  std::filesystem::path partial_;  // Whoever holds the lock of the file with this name owns the name.
  bool owns_partial_ = false;
  std::string pending_;
  Descriptor file_;
  Descriptor lock_;
};

}  // namespace levin
