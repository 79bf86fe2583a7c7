#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace levin {

/// XXH3 in 64 bits, of data that arrives in pieces.
class Checksum {
 public:
  Checksum();

  void add(std::span<const std::byte> bytes);
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  std::uint64_t value() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

std::uint64_t checksum(std::span<const std::byte> bytes);
inline std::uint64_t checksum(std::string_view text) { return checksum(std::as_bytes(std::span(text))); }

/// Sixteen lower-case digits.
std::string to_hex(std::uint64_t value);

class Array;

/// Of the names and the bytes.
std::uint64_t fingerprint_of(const std::map<std::string, Array>& arrays);

}  // namespace levin
