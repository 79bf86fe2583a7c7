#pragma once

#include <cstddef>

namespace levin::text {

inline constexpr std::size_t kMaxTokens = std::size_t{1} << 24;
inline constexpr std::size_t kMaxTokenBytes = 4096;

}  // namespace levin::text
