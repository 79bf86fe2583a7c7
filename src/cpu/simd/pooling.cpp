#include "cpu/simd/pooling.hpp"

#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/pooling.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {
namespace {

// The part of one window that lies in the image.
struct Window {
  std::int64_t result, corner;
  int rows, columns;
  std::int64_t row_stride, column_stride;

  template <class Body>
  HWY_INLINE void for_each_pixel(const Body& body) const {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column)
        body(corner + row * row_stride + column * column_stride);
    }
  }
};

template <class Body>
HWY_INLINE void for_each_window(const PooledImage& in, const Body& body) {
  const graph::Patches patches = in.patches;
  const auto clipped = [&](int axis, int index) {
    const int start = index * patches.stride[axis] - patches.padding[axis];
    return std::pair(std::max(start, 0), std::min(start + patches.size[axis], patches.image[axis]));
  };
  const std::int64_t row_stride = patches.image[1] * in.channels;
  const int across = patches.count(1);
  for (int row = 0, down = patches.count(0); row < down; ++row) {
    const auto [top, bottom] = clipped(0, row);
    for (int column = 0; column < across; ++column) {
      const auto [left, right] = clipped(1, column);
      body(Window{(row * across + column) * in.channels, top * row_stride + left * in.channels, bottom - top,
                  right - left, row_stride, in.channels});
    }
  }
}

}  // namespace

void max_pool(const PooledImage& in, float* y) {
  for_each_window(in, [&](const Window& window) HWY_ATTR {
    for_chunks(in.channels, [&](auto chunk) HWY_ATTR {
      Floats peak = splat(-kInfinity);
      window.for_each_pixel([&](std::int64_t pixel) HWY_ATTR {
        const Floats x = chunk.read(in.x + pixel);
        peak = hn::IfThenElse(hn::Or(hn::Gt(x, peak), hn::Not(hn::Eq(x, x))), x, peak);  // NaN wins
      });
      chunk.write(peak, y + window.result);
    });
  });
}

void max_pool_gradient(const PooledImage& in, const float* y, const float* cotangent, float* of_x) {
  std::fill_n(of_x, in.channels * in.patches.image[0] * in.patches.image[1], 0.0F);
  for_each_window(in, [&](const Window& window) HWY_ATTR {
    for_chunks(in.channels, [&](auto chunk) HWY_ATTR {
      const Floats peak = chunk.read(y + window.result);
      Floats left = chunk.read(cotangent + window.result);
      window.for_each_pixel([&](std::int64_t pixel) HWY_ATTR {
        const FloatMask is_peak = hn::Eq(chunk.read(in.x + pixel), peak);
        chunk.write(hn::Add(chunk.read(of_x + pixel), hn::IfThenElseZero(is_peak, left)), of_x + pixel);
        left = hn::IfThenZeroElse(is_peak, left);
      });
    });
  });
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levin::cpu::simd {

HWY_EXPORT(max_pool);
HWY_EXPORT(max_pool_gradient);

void max_pool(const PooledImage& in, float* y) { HWY_DYNAMIC_DISPATCH(max_pool)(in, y); }

void max_pool_gradient(const PooledImage& in, const float* y, const float* cotangent, float* of_x) {
  HWY_DYNAMIC_DISPATCH(max_pool_gradient)(in, y, cotangent, of_x);
}

}  // namespace levin::cpu::simd
#endif
