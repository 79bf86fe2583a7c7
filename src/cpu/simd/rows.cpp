#include "cpu/simd/rows.hpp"

#include <array>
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

// An implicit constructor would lack the target's attributes, which vectors need on Arm.
template <std::size_t... kRow>
HWY_INLINE std::array<Moments, sizeof...(kRow)> paired(const Floats* means, const Floats* inverse_deviations,
                                                       std::index_sequence<kRow...> /*rows*/) {
  return {Moments{means[kRow], inverse_deviations[kRow]}...};
}

template <int kRows>
HWY_INLINE std::array<Moments, kRows> moments_of(const float* x, std::int64_t width, float epsilon) {
  const auto count = static_cast<float>(width);
  Floats means[kRows];
  Floats sums[kRows];
  for_each_of<kRows>([&](int row) HWY_ATTR { sums[row] = splat(0); });
  for_chunks(width, [&](auto chunk) HWY_ATTR {
    for_each_of<kRows>([&](int row)
                           HWY_ATTR { sums[row] = hn::Add(sums[row], chunk.read(x + row * width)); });
  });
  for_each_of<kRows>([&](int row) HWY_ATTR {
    means[row] = splat(sum_of_lanes(sums[row]) / count);
    sums[row] = splat(0);
  });
  for_chunks(width, [&](auto chunk) HWY_ATTR {
    for_each_of<kRows>([&](int row) HWY_ATTR {
      const Floats centred = chunk.padded(hn::Sub(chunk.read(x + row * width), means[row]), 0);
      sums[row] = hn::MulAdd(centred, centred, sums[row]);
    });
  });
  for_each_of<kRows>(
      [&](int row) HWY_ATTR { sums[row] = splat(1 / std::sqrt(sum_of_lanes(sums[row]) / count + epsilon)); });
  return paired(means, sums, std::make_index_sequence<kRows>());
}

template <int kRows>
HWY_INLINE void normalize_rows(const NormRows& in, std::int64_t start, const float* bias, float* y) {
  const auto moments = moments_of<kRows>(in.x + start, in.width, in.epsilon);
  for_chunks(in.width, [&](auto chunk) HWY_ATTR {
    const Floats weights = chunk.read(in.weight);
    const Floats biases = chunk.read(bias);
    for_each_of<kRows>([&](int row) HWY_ATTR {
      const std::int64_t at = start + row * in.width;
      chunk.write(hn::MulAdd(moments[row].normalize(chunk.read(in.x + at)), weights, biases), y + at);
    });
  });
}

struct NormGradients {
  const float* dy;
  float *dx, *dweight, *dbias;
};

template <int kRows>
HWY_INLINE void differentiate_rows(const NormRows& in, std::int64_t start, const NormGradients& d) {
  const auto moments = moments_of<kRows>(in.x + start, in.width, in.epsilon);
  Floats totals[kRows];
  Floats projections[kRows];
  for_each_of<kRows>([&](int row) HWY_ATTR { totals[row] = projections[row] = splat(0); });
  for_chunks(in.width, [&](auto chunk) HWY_ATTR {
    Floats dweight = chunk.read(d.dweight);
    Floats dbias = chunk.read(d.dbias);
    for_each_of<kRows>([&](int row) HWY_ATTR {
      const std::int64_t at = start + row * in.width;
      const Floats normalized = moments[row].normalize(chunk.read(in.x + at));
      const Floats dy = chunk.read(d.dy + at);
      const Floats scaled = hn::Mul(dy, chunk.read(in.weight));
      totals[row] = hn::Add(totals[row], scaled);
      projections[row] = hn::MulAdd(scaled, normalized, projections[row]);
      dweight = hn::MulAdd(dy, normalized, dweight);
      dbias = hn::Add(dy, dbias);
    });
    chunk.write(dweight, d.dweight);
    chunk.write(dbias, d.dbias);
  });
  for_each_of<kRows>([&](int row) HWY_ATTR {
    totals[row] = splat(sum_of_lanes(totals[row]) / static_cast<float>(in.width));
    projections[row] = splat(sum_of_lanes(projections[row]) / static_cast<float>(in.width));
  });
  for_chunks(in.width, [&](auto chunk) HWY_ATTR {
    for_each_of<kRows>([&](int row) HWY_ATTR {
      const std::int64_t at = start + row * in.width;
      const Floats centred = hn::MulSub(chunk.read(d.dy + at), chunk.read(in.weight), totals[row]);
      const Floats residual =
          hn::NegMulAdd(moments[row].normalize(chunk.read(in.x + at)), projections[row], centred);
      chunk.write(hn::Mul(residual, moments[row].inverse_deviation), d.dx + at);
    });
  });
}

}  // namespace

float fold_row(Fold fold, const float* row, std::int64_t width) {
  if (fold == Fold::sum) return fold_row_with<Fold::sum>(row, width);
  return fold == Fold::max ? fold_row_with<Fold::max>(row, width)
                           : fold_row_with<Fold::sum_of_squares>(row, width);
}

void add_rows(const float* x, const float* factors, std::int64_t rows, std::int64_t width, float* totals) {
  for (std::int64_t start = 0; start < rows * width; start += width) {
    for_chunks(width, [&](auto chunk) HWY_ATTR {
      const Floats own = chunk.read(x + start);
      const Floats term = factors == nullptr ? own : hn::Mul(own, chunk.read(factors + start));
      chunk.write(hn::Add(chunk.read(totals), term), totals);
    });
  }
}

void fold_into(Fold fold, const float* row, std::int64_t width, float* totals) {
  if (fold == Fold::sum) return fold_into_with<Fold::sum>(row, width, totals);
  if (fold == Fold::max) return fold_into_with<Fold::max>(row, width, totals);
  fold_into_with<Fold::sum_of_squares>(row, width, totals);
}

HWY_FLATTEN void layer_norm(const NormRows& given, const float* bias, float* y) {
  const NormRows in = given;
  for_row_groups(in.rows, [&](auto rows, std::int64_t first)
                              HWY_ATTR { normalize_rows<rows>(in, first * in.width, bias, y); });
}

HWY_FLATTEN void layer_norm_gradient(const NormRows& given, const float* cotangent, float* of_x,
                                     float* of_weight, float* of_bias) {
  const NormRows in = given;
  for_row_groups(in.rows, [&](auto rows, std::int64_t first) HWY_ATTR {
    differentiate_rows<rows>(in, first * in.width, {cotangent, of_x, of_weight, of_bias});
  });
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
HWY_EXPORT(add_rows);
HWY_EXPORT(layer_norm);
HWY_EXPORT(layer_norm_gradient);
HWY_EXPORT(rotate);

float fold_row(Fold fold, const float* row, std::int64_t width) {
  return HWY_DYNAMIC_DISPATCH(fold_row)(fold, row, width);
}

void fold_into(Fold fold, const float* row, std::int64_t width, float* totals) {
  HWY_DYNAMIC_DISPATCH(fold_into)(fold, row, width, totals);
}

void add_rows(const float* x, const float* factors, std::int64_t rows, std::int64_t width, float* totals) {
  HWY_DYNAMIC_DISPATCH(add_rows)(x, factors, rows, width, totals);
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
