#include "cpu/simd/softmax.hpp"

#include "cpu/simd/pairs.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/softmax.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats narrowed(Floats x, bool round) { return round ? round_to_bf16(x) : x; }

// Leaves exp(score - peak) in the vectors that hold visible keys, and returns their sum.
HWY_INLINE float exponentiate(float* scores, std::int64_t visible, float scale) {
  for (std::int64_t i = visible; i % kLanes != 0; ++i) scores[i] = -kInfinity;
  Floats peaks = splat(-kInfinity);
  for (std::int64_t i = 0; i < visible; i += kLanes) peaks = hn::Max(peaks, load(scores + i));
  const Floats peak = hn::MaxOfLanes(kF32, peaks);
  Floats total = splat(0);
  for (std::int64_t i = 0; i < visible; i += kLanes) {
    const Floats weights = exp_unchecked(hn::Mul(hn::Sub(load(scores + i), peak), splat(scale)));
    total = hn::Add(total, weights);
    store(weights, scores + i);
  }
  return sum_of_lanes(total);
}

// 2^x for x up to 0, to 1e-4 of itself, which bf16 does not see.
HWY_INLINE Floats coarse_exp2(Floats x) {
  const Floats shifter = splat(0x1.8p23F + 127);  // as in exp_unchecked
  const Floats shifted = hn::Add(x, shifter);
  const Floats series =
      polynomial(hn::Sub(x, hn::Sub(shifted, shifter)), 0.99992802F, 0.69326097F, 0.24261142F, 0.05517177F);
  const Floats power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kU32, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-125)), hn::Mul(series, power));
}

template <int kRows, bool kNarrow>
HWY_INLINE void softmax_rows(const ScoreBlock& block, float* scores) {
  const std::int64_t last = (block.keys - 1) / kLanes * kLanes;
  const FloatMask exists = hn::FirstN(kF32, block.keys - last);
  const auto for_rows = [&](const auto& body) HWY_ATTR {
    for_each_of<kRows>([&](int row) HWY_ATTR { body(row, scores + row * block.row_stride); });
  };
  const Floats scale = splat(kNarrow ? block.scale * std::numbers::log2e_v<float> : block.scale);
  Floats peaks[kRows];
  Floats totals[kRows];
  for_rows([&](int row, float* line) HWY_ATTR {
    peaks[row] = hn::IfThenElse(exists, load(line + last), splat(-kInfinity));
    store(peaks[row], line + last);
    totals[row] = splat(0);
  });
  for (std::int64_t i = 0; i < last; i += kLanes)
    for_rows([&](int row, float* line) HWY_ATTR { peaks[row] = hn::Max(peaks[row], load(line + i)); });
  for_rows([&](int row, float*) HWY_ATTR { peaks[row] = hn::MaxOfLanes(kF32, peaks[row]); });
  for (std::int64_t i = 0; i <= last; i += kLanes) {
    for_rows([&](int row, float* line) HWY_ATTR {
      const Floats exponents = hn::Mul(hn::Sub(load(line + i), peaks[row]), scale);
      const Floats weights = kNarrow ? coarse_exp2(exponents) : exp_unchecked(exponents);
      totals[row] = hn::Add(totals[row], weights);
      store(weights, line + i);
    });
  }
  for_rows([&](int row, float*) HWY_ATTR { totals[row] = splat(1 / sum_of_lanes(totals[row])); });
  if constexpr (kNarrow) {
    float factors[kRows];
    for_rows([&](int row, float*) HWY_ATTR { factors[row] = hn::GetLane(totals[row]); });
    narrow_rows({scores, block.row_stride, kRows, last + kLanes, factors});
  } else {
    for (std::int64_t i = 0; i <= last; i += kLanes)
      for_rows([&](int row, float* line) HWY_ATTR { store(hn::Mul(load(line + i), totals[row]), line + i); });
  }
}

// What dropout multiplies the probabilities of the keys from `first` on by.
HWY_INLINE Floats dropout_factors(const AttentionRow& row, std::int64_t first) {
  if (row.dropout_threshold == 0) return splat(1);
  const FloatMask dropped = is_dropped(hn::Set(kU32, row.dropout_seed),
                                       hn::LoadU(kU32, row.token_keys + first), row.dropout_threshold);
  return hn::IfThenZeroElse(dropped, splat(row.dropout_scale));
}

HWY_INLINE FloatMask is_label(const std::int32_t* labels, std::int32_t label) {
  return hn::RebindMask(kF32, hn::Eq(hn::LoadU(kI32, labels), hn::Set(kI32, label)));
}

// Adds the bias, and updates the peaks, best classes and label logits of one vector of examples.
HWY_INLINE void scan_logits(const LogitTile& tile, const float* bias, const RunningSoftmax& running,
                            std::int64_t example, float* tile_peak) {
  const Floats old_peak = load(running.peak + example);
  Floats peak = old_peak;
  Floats label_logit = load(running.label_logit + example);
  Ints best = hn::LoadU(kI32, running.best_class + example);
  for (std::int32_t row = 0; row < tile.classes; ++row) {
    const Floats logits = hn::Add(load(tile.values + row * tile.row_stride + example), splat(bias[row]));
    best = hn::IfThenElse(hn::RebindMask(kI32, hn::Gt(logits, peak)), hn::Set(kI32, tile.first_class + row),
                          best);
    peak = hn::Max(peak, logits);
    label_logit =
        hn::IfThenElse(is_label(tile.labels + example, tile.first_class + row), logits, label_logit);
  }
  store(hn::Mul(load(running.total + example), exp_unchecked(hn::Sub(old_peak, peak))),
        running.total + example);
  store(peak, running.peak + example);
  store(peak, tile_peak + example);
  store(label_logit, running.label_logit + example);
  hn::StoreU(best, kI32, running.best_class + example);
}

}  // namespace

void attention_softmax(const AttentionRow& given, float* scores, float* of_probabilities) {
  const AttentionRow row = given;  // a local copy cannot be changed by the stores
  const Floats inverse_total = splat(1 / exponentiate(scores, row.visible, row.score_scale));
  Floats expected = splat(0);
  for (std::int64_t i = 0; of_probabilities != nullptr && i < row.visible; i += kLanes) {
    const Floats g = hn::Mul(load(of_probabilities + i), dropout_factors(row, i));
    expected = hn::MulAdd(g, load(scores + i), expected);
    store(g, of_probabilities + i);
  }
  expected = hn::Mul(hn::SumOfLanes(kF32, expected), inverse_total);
  for (std::int64_t i = 0; i < row.keys; i += kLanes) {
    const Floats probabilities = i < row.visible ? hn::Mul(load(scores + i), inverse_total) : splat(0);
    store(narrowed(hn::Mul(probabilities, dropout_factors(row, i)), row.round_to_bf16), scores + i);
    if (of_probabilities == nullptr) continue;
    const Floats of_scores = hn::Mul(probabilities, hn::Sub(load(of_probabilities + i), expected));
    store(narrowed(hn::Mul(of_scores, splat(row.score_scale)), row.round_to_bf16), of_probabilities + i);
  }
}

HWY_FLATTEN void plain_softmax(const ScoreBlock& given) {
  const ScoreBlock block = given;
  for_row_groups(block.queries, [&](auto rows, std::int64_t first) HWY_ATTR {
    float* scores = block.scores + first * block.row_stride;
    if constexpr (kLanes == kWidestVector) {
      if (block.narrows) return softmax_rows<rows, true>(block, scores);
    }
    softmax_rows<rows, false>(block, scores);
  });
}

void fold_logits(const LogitTile& given, const float* bias, const RunningSoftmax& running,
                 float* exponentials, float* tile_peak) {
  const LogitTile tile = given;
  for (std::int64_t i = 0; i < tile.examples; i += kLanes) scan_logits(tile, bias, running, i, tile_peak);
  float* total = running.total;
  const bool in_place = exponentials == tile.values;
  for (std::int32_t row = 0; row < tile.classes; ++row) {
    const std::int64_t start = row * tile.row_stride;
    const Floats row_bias = splat(bias[row]);
    for (std::int64_t i = 0; i < tile.examples; i += kLanes) {
      const Floats weights =
          exp_unchecked(hn::Sub(hn::Add(load(tile.values + start + i), row_bias), load(tile_peak + i)));
      store(hn::Add(load(total + i), weights), total + i);
      // Kept exponentials are not read again for long, so they go past the cache.
      in_place ? store(weights, exponentials + start + i)
               : hn::Stream(weights, kF32, exponentials + start + i);
    }
  }
  hwy::FlushStream();
}

void logit_gradients(const LogitTile& given, const FinishedSoftmax& finished, float* of_bias) {
  const LogitTile tile = given;
  const FinishedSoftmax softmax = finished;
  float* scales = softmax.tile_peak;
  for (std::int64_t i = 0; i < tile.examples; i += kLanes) {
    const Floats share = exp_unchecked(hn::Sub(load(scales + i), load(softmax.log_total + i)));
    store(hn::Mul(share, load(softmax.cotangent + i)), scales + i);
  }
  for (std::int32_t row = 0; row < tile.classes; ++row) {
    const std::int64_t start = row * tile.row_stride;
    Floats total = splat(0);
    for (std::int64_t i = 0; i < tile.examples; i += kLanes) {
      __builtin_prefetch(softmax.exponentials + start + 2 * tile.row_stride + i, 0, 2);
      const Floats at_label =
          hn::IfThenElseZero(is_label(tile.labels + i, tile.first_class + row), load(softmax.cotangent + i));
      const Floats gradients = hn::MulSub(load(softmax.exponentials + start + i), load(scales + i), at_label);
      total = hn::Add(total, gradients);
      store(narrowed(gradients, softmax.round_to_bf16), tile.values + start + i);
    }
    of_bias[row] += sum_of_lanes(total);
  }
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levin::cpu::simd {

HWY_EXPORT(attention_softmax);
HWY_EXPORT(plain_softmax);
HWY_EXPORT(fold_logits);
HWY_EXPORT(logit_gradients);

void attention_softmax(const AttentionRow& row, float* scores, float* of_probabilities) {
  HWY_DYNAMIC_DISPATCH(attention_softmax)(row, scores, of_probabilities);
}

void plain_softmax(const ScoreBlock& block) { HWY_DYNAMIC_DISPATCH(plain_softmax)(block); }

void fold_logits(const LogitTile& tile, const float* bias, const RunningSoftmax& running, float* exponentials,
                 float* tile_peak) {
  HWY_DYNAMIC_DISPATCH(fold_logits)(tile, bias, running, exponentials, tile_peak);
}

void logit_gradients(const LogitTile& tile, const FinishedSoftmax& softmax, float* of_bias) {
  HWY_DYNAMIC_DISPATCH(logit_gradients)(tile, softmax, of_bias);
}

}  // namespace levin::cpu::simd
#endif
