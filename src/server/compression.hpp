#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace levin::server {

/// A body without its Content-Encoding, which is gzip, deflate or none. Throws `Refusal` for another, for
/// damaged data, and for a body that expands to more than `most_bytes`.
std::string decompressed(std::string_view body, std::string_view encoding, std::size_t most_bytes);

}  // namespace levin::server
