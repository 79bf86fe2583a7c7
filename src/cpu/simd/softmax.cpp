#include "cpu/simd/softmax.hpp"

#include "core/numbers.hpp"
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

// 2^x for x up to 0, to 1e-4 of itself, which bf16 does not see. It is exact at 0, or a loss could be
// negative.
HWY_INLINE Floats coarse_exp2(Floats x) {
  const Floats shifter = splat(0x1.8p23F + 127);  // as in exp_unchecked
  const Floats shifted = hn::Add(x, shifter);
  const Floats series =
      polynomial(hn::Sub(x, hn::Sub(shifted, shifter)), 1.0F, 0.69328293F, 0.24221096F, 0.05500893F);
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

// Updates the peaks and best classes of some vectors of examples. Few tiles have a new peak, so only those
// are searched for its class.
template <int kVectors>
HWY_INLINE void scan_logits(const LogitTile& tile, const float* bias, const RunningSoftmax& running,
                            std::int64_t first, float* tile_peak) {
  const auto logits = [&](std::int32_t row, std::int64_t example) HWY_ATTR {
    return hn::Add(load(tile.values + row * tile.row_stride + example), splat(bias[row]));
  };
  Floats peaks[kVectors];
  for_each_of<kVectors>([&](int v) HWY_ATTR { peaks[v] = load(running.peak + first + v * kLanes); });
  for (std::int32_t row = 0; row < tile.classes; ++row)
    for_each_of<kVectors>([&](int v)
                              HWY_ATTR { peaks[v] = hn::Max(peaks[v], logits(row, first + v * kLanes)); });
  for_each_of<kVectors>([&](int v) HWY_ATTR {
    const std::int64_t example = first + v * kLanes;
    const Floats old_peak = load(running.peak + example);
    const FloatMask is_new = hn::Gt(peaks[v], old_peak);
    store(hn::Mul(load(running.total + example), exp_unchecked(hn::Sub(old_peak, peaks[v]))),
          running.total + example);
    store(peaks[v], running.peak + example);
    store(peaks[v], tile_peak + example);
    if (hn::AllFalse(kF32, is_new)) return;
    Ints best = hn::LoadU(kI32, running.best_class + example);
    for (std::int32_t row = tile.classes - 1; row >= 0; --row) {
      const FloatMask is_peak = hn::And(is_new, hn::Eq(logits(row, example), peaks[v]));
      best = hn::IfThenElse(hn::RebindMask(kI32, is_peak), hn::Set(kI32, tile.first_class + row), best);
    }
    hn::StoreU(best, kI32, running.best_class + example);
  });
}

// Two positive numbers, rounded to bf16, in each lane.
HWY_INLINE Floats joined(Floats low, Floats high) {
  const auto rounded = [](Floats x) HWY_ATTR { return hn::Add(hn::BitCast(kU32, x), hn::Set(kU32, 0x8000)); };
  return hn::BitCast(
      kF32, hn::Or(hn::ShiftRight<16>(rounded(low)), hn::And(rounded(high), hn::Set(kU32, 0xffff0000))));
}

HWY_INLINE Floats half_of(Floats words, bool high) {
  const Bits bits = hn::BitCast(kU32, words);
  return hn::BitCast(kF32, high ? hn::And(bits, hn::Set(kU32, 0xffff0000)) : hn::ShiftLeft<16>(bits));
}

// Kept exponentials are not read again for long, so they go past the cache.
template <bool kInPairs>
HWY_INLINE void exponentiate_logits(const LogitTile& tile, const float* bias, const float* peaks,
                                    float* total, float* kept) {
  constexpr int kRows = kInPairs ? 2 : 1;
  for (std::int32_t row = 0; row < tile.classes; row += kRows) {
    const std::int32_t other = std::min(row + 1, tile.classes - 1);
    const Floats biases[] = {splat(bias[row]), splat(other > row ? bias[other] : -kInfinity)};
    for (std::int64_t i = 0; i < tile.examples; i += kLanes) {
      const auto exponent = [&](std::int32_t at, Floats own_bias) HWY_ATTR {
        return hn::Sub(hn::Add(load(tile.values + at * tile.row_stride + i), own_bias), load(peaks + i));
      };
      const Floats log2e = splat(std::numbers::log2e_v<float>);
      Floats weights = kInPairs ? coarse_exp2(hn::Mul(exponent(row, biases[0]), log2e))
                                : exp_unchecked(exponent(row, biases[0]));
      Floats sum = hn::Add(load(total + i), weights);
      if constexpr (kInPairs) {
        const Floats second = coarse_exp2(hn::Mul(exponent(other, biases[1]), log2e));
        sum = hn::Add(sum, second);
        weights = joined(weights, second);
      }
      store(sum, total + i);
      if (kept != nullptr) hn::Stream(weights, kF32, kept + row / kRows * tile.row_stride + i);
    }
  }
  hwy::FlushStream();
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

HWY_FLATTEN void fold_logits(const LogitTile& given, const float* bias, const RunningSoftmax& running,
                             float* exponentials, float* tile_peak) {
  const LogitTile tile = given;
  for_row_groups(divide_up(tile.examples, kLanes), [&](auto vectors, std::int64_t first) HWY_ATTR {
    scan_logits<vectors>(tile, bias, running, first * kLanes, tile_peak);
  });
  for (std::int64_t i = 0; i < tile.examples; ++i) {
    const std::int64_t row = std::int64_t{tile.labels[i]} - tile.first_class;
    if (row >= 0 && row < tile.classes)
      running.label_logit[i] = tile.values[row * tile.row_stride + i] + bias[row];
  }
  tile.in_pairs ? exponentiate_logits<true>(tile, bias, tile_peak, running.total, exponentials)
                : exponentiate_logits<false>(tile, bias, tile_peak, running.total, exponentials);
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
    const float* kept = softmax.exponentials + (tile.in_pairs ? row / 2 : row) * tile.row_stride;
    Floats total = splat(0);
    for (std::int64_t i = 0; i < tile.examples; i += kLanes) {
      __builtin_prefetch(kept + 2 * tile.row_stride + i, 0, 2);
      const Floats weights = tile.in_pairs ? half_of(load(kept + i), row % 2 == 1) : load(kept + i);
      const Floats at_label =
          hn::IfThenElseZero(is_label(tile.labels + i, tile.first_class + row), load(softmax.cotangent + i));
      const Floats gradients = hn::MulSub(weights, load(scales + i), at_label);
      total = hn::Add(total, gradients);
      store(narrowed(gradients, softmax.round_to_bf16), tile.values + start + i);
    }
    of_bias[row] += sum_of_lanes(total);
    if (tile.in_pairs)
      narrow_to_pairs(tile.values + start, tile.examples,
                      reinterpret_cast<std::uint16_t*>(tile.values + start));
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
