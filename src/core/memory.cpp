#include "core/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <new>

#include "core/fail.hpp"

namespace levin {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::align_val_t kCacheLine{64};

#ifdef __SANITIZE_ADDRESS__
constexpr bool kMapLargeBlocks = false;  // the sanitizer guards only the heap
#else
constexpr bool kMapLargeBlocks = true;
#endif

std::shared_ptr<std::byte> map_pages(std::size_t size) {
  const std::size_t mapped_size = size + kHugePage;
  void* mapping = mmap(nullptr, mapped_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail("out of memory: cannot allocate {}", format_bytes(std::int64_t(size)));
  void* start = mapping;
  std::size_t space = mapped_size;
  std::align(kHugePage, size, start, space);
  madvise(start, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [=](std::byte*) { munmap(mapping, mapped_size); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate_zeroed(std::size_t size) {
  if (kMapLargeBlocks && size >= kHugePage) return map_pages(size);
  auto* block = static_cast<std::byte*>(::operator new(size, kCacheLine));
  std::memset(block, 0, size);
  return {block, [](std::byte* owned) { ::operator delete(owned, kCacheLine); }};
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::string format_bytes(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

}  // namespace levin
