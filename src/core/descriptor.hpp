#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace levin {

/// Owns what `open` gave, which may be its -1. After a call has failed, `last_error` says why.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor();
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  /// "-" is standard input.
  static Descriptor open_to_read(const std::filesystem::path& path);
  static Descriptor open_to_append(const std::filesystem::path& path);

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  /// Waits for some bytes, and gives their number: 0 at the end, and nothing on failure.
  std::optional<std::size_t> read_some(std::span<char> space) const;

  /// Whether bytes or the end arrive within that time.
  bool has_input(std::chrono::milliseconds patience) const;

  /// 0 for a pipe or a device.
  std::int64_t size() const;

  /// Makes what was written outlive the machine. False on failure.
  bool sync() const;

 private:
  int number_;
};

/// False on failure.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace levin
