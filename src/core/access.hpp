#pragma once

#include <filesystem>
#include <span>

#include "levin/files.hpp"

namespace levin {

/// `limit_access` for an open file that will be at `place`.
void limit_access(int descriptor, const std::filesystem::path& place,
                  std::span<const std::filesystem::path> sources);

}  // namespace levin
