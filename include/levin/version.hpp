#pragma once

#include <string_view>

#pragma GCC visibility push(default)

namespace levin {

/// Such as "0.1.0".
std::string_view version();

}  // namespace levin

#pragma GCC visibility pop
