#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/fail.hpp"

namespace levin::formats {

/// Refuses a small file that stands for a great deal of text, by compression or by references to one value.
/// Real text shrinks by a factor of 3 to 20.
class ExpansionLimit {
 public:
  /// Counts `bytes` more that were made from the file `name`, of which `stored_bytes` have been read.
  void add(std::size_t bytes, std::int64_t stored_bytes, const std::string& name,
           std::string_view advice = "save it as plain CSV") {
    constexpr std::int64_t kAllowance = std::int64_t{1} << 30;
    constexpr std::int64_t kMaxRatio = 500;
    bytes_ += static_cast<std::int64_t>(bytes);
    if (bytes_ > kAllowance + kMaxRatio * stored_bytes)
      refuse("{} expands to over 1 GiB and {} times its size; if that is right, {}", name, kMaxRatio, advice);
  }

 private:
  std::int64_t bytes_ = 0;
};

}  // namespace levin::formats
