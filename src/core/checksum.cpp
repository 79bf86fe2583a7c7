#include "core/checksum.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <new>

#include "levin/array.hpp"

namespace levin {

Checksum::Checksum() : state_(XXH3_createState(), [](XXH3_state_s* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void Checksum::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

std::uint64_t Checksum::value() const { return XXH3_64bits_digest(state_.get()); }

std::uint64_t checksum(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string to_hex(std::uint64_t value) { return fmt::format("{:016x}", value); }

std::uint64_t fingerprint_of(const std::map<std::string, Array>& arrays) {
  Checksum sum;
  for (const auto& [name, values] : arrays) {
    sum.add(name);
    sum.add(values.bytes());
  }
  return sum.value();
}

}  // namespace levin
