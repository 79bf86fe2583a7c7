#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace levin {

/// A read-only view of a regular file. Copies share the mapping.
///
/// If the file is cut short meanwhile, or its storage fails, the view reads as zeros where the process would
/// otherwise die of SIGBUS. So call `expect_whole` between reading bytes and relying on them.
class MappedFile {
 public:
  /// With `writes` the file stays open, so that any write to it shows in its time of change.
  enum class Notice : std::uint8_t { cuts, writes };

  /// Throws `InputError` if the file cannot be read.
  explicit MappedFile(const std::filesystem::path& path, Notice notice = Notice::cuts);

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

  /// Throws `Error` if the view has lost its contents. Only `Notice::writes` costs a system call.
  void expect_whole() const;

 private:
  class Mapping;

  std::shared_ptr<const Mapping> mapping_;
  std::span<const std::byte> bytes_;
};

}  // namespace levin
