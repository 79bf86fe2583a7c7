#include "cpu/simd/lstm.hpp"

#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/lstm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats sigmoid(Floats x) {
  const FloatMask negative = hn::Lt(x, splat(0));
  const Floats decay = exp_unchecked(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(negative, decay, splat(1)), hn::Add(decay, splat(1)));
}

HWY_INLINE Floats tanh(Floats x) { return hn::MulSub(sigmoid(hn::Add(x, x)), splat(2), splat(1)); }

// The slopes of the two, from their results.
HWY_INLINE Floats sigmoid_slope(Floats y) { return hn::NegMulAdd(y, y, y); }
HWY_INLINE Floats tanh_slope(Floats y) { return hn::NegMulAdd(y, y, splat(1)); }

}  // namespace

void lstm_step(const LstmToken& token) {
  const std::int64_t width = token.width;
  for_chunks(width, [&](auto chunk) HWY_ATTR {
    const auto gate = [&](int index) HWY_ATTR {
      const Floats sum = hn::Add(chunk.read(token.input_share + index * width),
                                 chunk.read(token.state_share + index * width));
      const Floats value = index == 2 ? tanh(sum) : sigmoid(sum);
      chunk.write(value, token.gates + index * width);
      return value;
    };
    const Floats cell = hn::MulAdd(gate(1), chunk.read(token.cell_before), hn::Mul(gate(0), gate(2)));
    chunk.write(cell, token.cell);
    chunk.write(hn::Mul(gate(3), tanh(cell)), token.state);
  });
}

void lstm_step_back(const LstmTokenGradient& token) {
  const std::int64_t width = token.width;
  for_chunks(width, [&](auto chunk) HWY_ATTR {
    const auto gate = [&](int index) HWY_ATTR { return chunk.read(token.gates + index * width); };
    const auto write = [&](int index, Floats cotangent, Floats factor) HWY_ATTR {
      const Floats slope = index == 2 ? tanh_slope(gate(index)) : sigmoid_slope(gate(index));
      chunk.write(hn::Mul(hn::Mul(cotangent, factor), slope), token.of_gates + index * width);
    };
    const Floats squashed = tanh(chunk.read(token.cell));
    const Floats of_state = hn::Add(chunk.read(token.cotangent), chunk.read(token.of_state));
    const Floats of_cell =
        hn::MulAdd(hn::Mul(of_state, gate(3)), tanh_slope(squashed), chunk.read(token.of_cell));
    write(0, of_cell, gate(2));
    write(1, of_cell, chunk.read(token.cell_before));
    write(2, of_cell, gate(0));
    write(3, of_state, squashed);
    chunk.write(hn::Mul(of_cell, gate(1)), token.of_cell);
  });
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levin::cpu::simd {

HWY_EXPORT(lstm_step);
HWY_EXPORT(lstm_step_back);

void lstm_step(const LstmToken& token) { HWY_DYNAMIC_DISPATCH(lstm_step)(token); }

void lstm_step_back(const LstmTokenGradient& token) { HWY_DYNAMIC_DISPATCH(lstm_step_back)(token); }

}  // namespace levin::cpu::simd
#endif
