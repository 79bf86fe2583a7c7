#pragma once

#include <string_view>

#include "core/fail.hpp"

namespace levin {

[[noreturn]] inline void refuse_newer_format(std::string_view file, int version, int newest_known) {
  refuse("{} has format version {}, and this Levin reads up to version {}; use a newer Levin", file, version,
         newest_known);
}

}  // namespace levin
