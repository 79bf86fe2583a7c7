#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace levin {

/// Zeroed memory that starts on a cache line. Large blocks come straight from the kernel, on huge pages
/// where it allows them: they cost nothing until touched, and go back to it when freed.
std::shared_ptr<std::byte> allocate_zeroed(std::size_t size);

/// Such as "512 B" or "1.5 GiB".
std::string format_bytes(std::int64_t bytes);

/// Hands the free pages of the heap back to the system, where the C library would keep them.
void trim_heap();

}  // namespace levin
