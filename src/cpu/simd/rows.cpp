#include "cpu/simd/rows.hpp"

#include <cmath>

#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {
namespace {

template <Fold kFold>
HWY_INLINE Floats folded(Floats total, Floats x) {
  if constexpr (kFold == Fold::sum) return hn::Add(total, x);
  if constexpr (kFold == Fold::sum_of_squares) return hn::MulAdd(x, x, total);
  return hn::IfThenElse(hn::Or(hn::Gt(x, total), hn::Not(hn::Eq(x, x))), x, total);  // NaN wins
}

template <Fold kFold>
HWY_INLINE float fold_row_with(const float* row, std::int64_t width) {
  constexpr float kNeutral = kFold == Fold::max ? -kInfinity : 0;
  Floats total = splat(kNeutral);
  for_chunks(width, [&](auto chunk)
                        HWY_ATTR { total = folded<kFold>(total, chunk.padded(chunk.read(row), kNeutral)); });
  if (kFold == Fold::max && hn::AllTrue(kF32, hn::Eq(total, total))) return max_of_lanes(total);
  return sum_of_lanes(total);
}

template <Fold kFold>
void fold_into_with(const float* row, std::int64_t width, float* totals) {
  for_chunks(width, [=](auto chunk) HWY_ATTR {
    chunk.write(folded<kFold>(chunk.read(totals), chunk.read(row)), totals);
  });
}

struct Moments {
  Floats mean;
  Floats inverse_deviation;

  HWY_INLINE Floats normalize(Floats x) const { return hn::Mul(hn::Sub(x, mean), inverse_deviation); }
};

HWY_INLINE Moments moments_of(const float* x, std::int64_t width, float epsilon) {
  const auto count = static_cast<float>(width);
  const Floats mean = splat(fold_row_with<Fold::sum>(x, width) / count);
  Floats squares = splat(0);
  for_chunks(width, [&](auto chunk) HWY_ATTR {
    squares = folded<Fold::sum_of_squares>(squares, chunk.padded(hn::Sub(chunk.read(x), mean), 0));
  });
  return {mean, splat(1 / std::sqrt(sum_of_lanes(squares) / count + epsilon))};
}

}  // namespace

float fold_row(Fold fold, const float* row, std::int64_t width) {
  if (fold == Fold::sum) return fold_row_with<Fold::sum>(row, width);
  return fold == Fold::max ? fold_row_with<Fold::max>(row, width)
                           : fold_row_with<Fold::sum_of_squares>(row, width);
}

void fold_into(Fold fold, const float* row, std::int64_t width, float* totals) {
  if (fold == Fold::sum) return fold_into_with<Fold::sum>(row, width, totals);
  if (fold == Fold::max) return fold_into_with<Fold::max>(row, width, totals);
  fold_into_with<Fold::sum_of_squares>(row, width, totals);
}

void layer_norm(const NormRows& in, const float* bias, float* y) {
  const float* weight = in.weight;
  for (const float* x = in.x; x < in.x + in.rows * in.width; x += in.width, y += in.width) {
    const Moments moments = moments_of(x, in.width, in.epsilon);
    for_chunks(in.width, [&](auto chunk) HWY_ATTR {
      chunk.write(hn::MulAdd(moments.normalize(chunk.read(x)), chunk.read(weight), chunk.read(bias)), y);
    });
  }
}

void layer_norm_gradient(const NormRows& in, const float* cotangent, float* of_x, float* of_weight,
                         float* of_bias) {
  const float* weight = in.weight;
  for (std::int64_t start = 0; start < in.rows * in.width; start += in.width) {
    const float* x = in.x + start;
    const float* g = cotangent + start;
    const Moments moments = moments_of(x, in.width, in.epsilon);
    Floats total = splat(0);
    Floats projection = splat(0);
    for_chunks(in.width, [&](auto chunk) HWY_ATTR {
      const Floats normalized = moments.normalize(chunk.read(x));
      const Floats of_y = chunk.read(g);
      const Floats scaled = hn::Mul(of_y, chunk.read(weight));
      total = hn::Add(total, scaled);
      projection = hn::MulAdd(scaled, normalized, projection);
      chunk.write(hn::MulAdd(of_y, normalized, chunk.read(of_weight)), of_weight);
      chunk.write(hn::Add(of_y, chunk.read(of_bias)), of_bias);
    });
    const Floats mean = splat(sum_of_lanes(total) / static_cast<float>(in.width));
    const Floats mean_projection = splat(sum_of_lanes(projection) / static_cast<float>(in.width));
    for_chunks(in.width, [&](auto chunk) HWY_ATTR {
      const Floats centred = hn::MulSub(chunk.read(g), chunk.read(weight), mean);
      const Floats residual = hn::NegMulAdd(moments.normalize(chunk.read(x)), mean_projection, centred);
      chunk.write(hn::Mul(residual, moments.inverse_deviation), of_x + start);
    });
  }
}

void rotate(const Rotation& given, float* x, std::int64_t row_stride) {
  const Rotation rotation = given;
  const std::int64_t half = rotation.width / 2;
  for (std::int64_t row = 0; row < rotation.rows; ++row) {
    float* values = x + row * row_stride;
    const float* table = rotation.table + row * rotation.width;
    for_chunks(half, [&](auto chunk) HWY_ATTR {
      const Floats cosines = chunk.read(table);
      const Floats sines = hn::Mul(chunk.read(table + half), splat(rotation.direction));
      const Floats first = chunk.read(values);
      const Floats second = chunk.read(values + half);
      const Floats new_first = hn::NegMulAdd(second, sines, hn::Mul(first, cosines));
      const Floats new_second = hn::MulAdd(first, sines, hn::Mul(second, cosines));
      chunk.write(rotation.round_to_bf16 ? round_to_bf16(new_first) : new_first, values);
      chunk.write(rotation.round_to_bf16 ? round_to_bf16(new_second) : new_second, values + half);
    });
  }
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levin::cpu::simd {

HWY_EXPORT(fold_row);
HWY_EXPORT(fold_into);
HWY_EXPORT(layer_norm);
HWY_EXPORT(layer_norm_gradient);
HWY_EXPORT(rotate);

float fold_row(Fold fold, const float* row, std::int64_t width) {
  return HWY_DYNAMIC_DISPATCH(fold_row)(fold, row, width);
}

void fold_into(Fold fold, const float* row, std::int64_t width, float* totals) {
  HWY_DYNAMIC_DISPATCH(fold_into)(fold, row, width, totals);
}

void layer_norm(const NormRows& in, const float* bias, float* y) {
  HWY_DYNAMIC_DISPATCH(layer_norm)(in, bias, y);
}

void layer_norm_gradient(const NormRows& in, const float* cotangent, float* of_x, float* of_weight,
                         float* of_bias) {
  HWY_DYNAMIC_DISPATCH(layer_norm_gradient)(in, cotangent, of_x, of_weight, of_bias);
}

void rotate(const Rotation& rotation, float* x, std::int64_t row_stride) {
  HWY_DYNAMIC_DISPATCH(rotate)(rotation, x, row_stride);
}

}  // namespace levin::cpu::simd
#endif
