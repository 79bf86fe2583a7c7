#include "cpu/kernel.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace levin::cpu {
namespace {

#ifdef __x86_64__
constexpr std::uint64_t kFlushDenormals = 0x8040;
std::uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
constexpr std::uint64_t kFlushDenormals = 1U << 24;
std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

// The calling thread belongs to the host program, and gets its mode back.
class DenormalsFlushed {
 public:
  DenormalsFlushed() { set_float_mode(earlier_ | kFlushDenormals); }
  ~DenormalsFlushed() { set_float_mode(earlier_); }
  DenormalsFlushed(const DenormalsFlushed&) = delete;
  DenormalsFlushed& operator=(const DenormalsFlushed&) = delete;

 private:
  std::uint64_t earlier_ = float_mode();
};

}  // namespace

void Call::for_each(std::int64_t count, const std::function<void(std::int64_t, std::byte*)>& task) const {
  pool->for_each(count, [&](std::int64_t index, int thread) {
    const DenormalsFlushed flushed;
    task(index, thread_scratch + thread * thread_scratch_stride);
  });
}

void Call::for_ranges(std::int64_t count, std::int64_t cost,
                      const std::function<void(std::int64_t, std::int64_t, std::byte*)>& task) const {
  // Long ranges keep the prefetchers busy, and several to a thread even out the load.
  const std::int64_t length = std::max(divide_up(kTaskElements, std::max<std::int64_t>(cost, 1)),
                                       divide_up(count, std::int64_t{8} * pool->size()));
  for_each(divide_up(count, length), [&](std::int64_t index, std::byte* scratch) {
    task(index * length, std::min(count, (index + 1) * length), scratch);
  });
}

Kernel row_kernel(const RowWork& work, std::int64_t rows, std::int64_t width, std::int64_t thread_scratch) {
  const auto run = [=](const Call& call) {
    call.for_ranges(rows, width, [&](std::int64_t first, std::int64_t last, std::byte* scratch) {
      work(call, scratch, {first, last - first, rows});
    });
  };
  return {.run = run, .thread_scratch = thread_scratch, .run_rows = work};
}

}  // namespace levin::cpu
