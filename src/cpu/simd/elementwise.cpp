#include "cpu/simd/elementwise.hpp"

#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "cpu/simd/pairs.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {
namespace {

using graph::Op;

// The factor e lets the argument stay in range up to the largest float.
HWY_INLINE Floats exp(Floats x) {
  const FloatMask large = hn::Gt(x, splat(88));
  const Floats result = exp_unchecked(hn::IfThenElse(large, hn::Sub(hn::Min(x, splat(89)), splat(1)), x));
  return hn::IfThenElse(large, hn::Mul(result, splat(std::numbers::e_v<float>)), result);
}

// Near zero the closed forms of tanh and erf cancel, and their Taylor series serve instead.
HWY_INLINE Floats tanh(Floats x) {
  const Floats decay = exp_unchecked(hn::Mul(hn::Abs(x), splat(-2)));
  const Floats far = hn::CopySign(hn::Div(hn::Sub(splat(1), decay), hn::Add(splat(1), decay)), x);
  const Floats near =
      hn::Mul(x, polynomial(hn::Mul(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.25F)), near, far);
}

// erfc(|x|) given e^(-x^2), to 1.5e-7 (Abramowitz and Stegun's formula 7.1.26).
HWY_INLINE Floats erfc_of_abs(Floats x, Floats gaussian) {
  const Floats t = hn::Div(splat(1), hn::MulAdd(hn::Abs(x), splat(0.3275911F), splat(1)));
  return hn::Mul(hn::Mul(gaussian, t),
                 polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats square = hn::Mul(x, x);
  const Floats far = hn::CopySign(hn::Sub(splat(1), erfc_of_abs(x, exp_unchecked(hn::Neg(square)))), x);
  const Floats near = hn::Mul(hn::Mul(x, splat(2 * std::numbers::inv_sqrtpi_v<float>)),
                              polynomial(square, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216));
  return hn::IfThenElse(hn::Lt(square, splat(0.125F)), near, far);
}

struct Normal {
  Floats cdf;
  Floats density;
};

HWY_INLINE Normal standard_normal(Floats x) {
  constexpr float kRootHalf = 1 / std::numbers::sqrt2_v<float>;
  const Floats gaussian = exp_unchecked(hn::Mul(hn::Mul(x, x), splat(-0.5F)));
  const Floats tail = hn::Mul(erfc_of_abs(hn::Mul(x, splat(kRootHalf)), gaussian), splat(0.5F));
  return {hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)),
          hn::Mul(gaussian, splat(std::numbers::inv_sqrtpi_v<float> * kRootHalf))};
}

// 1/2 + x P(x^2), which reaches 0 and 1 at the ends of its range. The callers' coefficients are minimax fits.
template <class... Coefficients>
HWY_INLINE Floats odd_step(Floats x, Coefficients... coefficients) {
  const Floats within = hn::Max(hn::Min(x, splat(4.25F)), splat(-4.25F));
  return hn::MulAdd(within, polynomial(hn::Mul(within, within), coefficients...), splat(0.5F));
}

// To 1.5e-4, in less than half the time.
HWY_INLINE Floats coarse_gelu(Floats x) {
  return hn::Mul(hn::IfThenElse(hn::Lt(x, splat(-4.25F)), splat(0), x),
                 odd_step(x, 0.398585643F, -0.0656379382F, 0.00933318277F, -0.000955701053F, 6.7222915e-05F,
                          -3.04424112e-06F, 7.91472475e-08F, -8.91867963e-10F));
}

// To 3e-4.
HWY_INLINE Floats coarse_gelu_slope(Floats x) {
  return odd_step(x, 0.79701316F, -0.262976291F, 0.0568096235F, -0.00806638421F, 0.000772467355F,
                  -4.9186415e-05F, 1.98294123e-06F, -4.55469481e-08F, 4.52117386e-10F);
}

template <class Vector>
HWY_INLINE Vector unless_nan(Vector result, Vector a, Vector b) {
  if constexpr (std::is_same_v<Vector, Floats>) {
    return hn::IfThenElse(hn::And(hn::Eq(a, a), hn::Eq(b, b)), result, hn::Add(a, b));
  }
  return result;
}

template <class Mask>
HWY_INLINE Bits to_boolean(Mask mask) {
  return hn::IfThenElseZero(hn::RebindMask(kU32, mask), hn::Set(kU32, 1));
}

// The registers of one instruction.
struct Operands {
  const Register &a, &b, &c, &result;
  std::int64_t rows, count;

  // Calls `function` with as many vectors of the type of `tag` as it takes.
  template <int kArity, class Tag, class Function>
  HWY_INLINE void map(Tag tag, const Function& function) const {
    const std::int64_t width = count;  // local copies cannot be changed by the stores
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto reader = [&](const Register& from) HWY_ATTR {
        return [tag, lanes = from.lanes + row * from.row_stride, mask = from.index_mask](std::int64_t i)
                   HWY_ATTR { return hn::BitCast(tag, hn::LoadU(kU32, lanes + (i & mask))); };
      };
      [[maybe_unused]] const auto first = reader(a), second = reader(kArity > 1 ? b : a),
                                  third = reader(kArity > 2 ? c : a);
      std::uint32_t* to = result.lanes + row * result.row_stride;
      for (std::int64_t i = 0; i < width; i += kLanes) {
        const auto write = [&](auto values) HWY_ATTR { hn::StoreU(hn::BitCast(kU32, values), kU32, to + i); };
        if constexpr (kArity == 1) write(function(first(i)));
        if constexpr (kArity == 2) write(function(first(i), second(i)));
        if constexpr (kArity == 3) write(function(first(i), second(i), third(i)));
      }
    }
  }

  // For operations too rare to be worth vector code.
  template <class From, class Function>
  void map_scalars(const Function& function) const {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t i = 0; i < count; ++i) {
        const auto x = std::bit_cast<From>(a.lanes[row * a.row_stride + (i & a.index_mask)]);
        result.lanes[row * result.row_stride + i] = std::bit_cast<std::uint32_t>(function(x));
      }
    }
  }
};

template <class Tag>
void arithmetic(Tag tag, Op op, const Operands& in) {
  using V = hn::Vec<Tag>;
  const auto binary = [&](const auto& function) HWY_ATTR { in.map<2>(tag, function); };
  switch (op) {
    case Op::add: return binary([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
    case Op::subtract: return binary([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
    case Op::multiply: return binary([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
    case Op::maximum: return binary([](V a, V b) HWY_ATTR { return unless_nan(hn::Max(a, b), a, b); });
    case Op::minimum: return binary([](V a, V b) HWY_ATTR { return unless_nan(hn::Min(a, b), a, b); });
    case Op::equal: return binary([](V a, V b) HWY_ATTR { return to_boolean(hn::Eq(a, b)); });
    case Op::less: return binary([](V a, V b) HWY_ATTR { return to_boolean(hn::Lt(a, b)); });
    case Op::less_equal:
      return binary([](V a, V b) HWY_ATTR { return to_boolean(hn::Or(hn::Lt(a, b), hn::Eq(a, b))); });
    default: fail("the CPU has no kernel for {}", name_of(op));
  }
}

// Beside a number 2^13 times as large, a float has just the digits of an f16.
HWY_INLINE Floats round_to_f16(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats power = hn::BitCast(kF32, hn::And(hn::BitCast(kU32, size), hn::Set(kU32, 0x7f800000)));
  const Floats large = hn::Mul(hn::Max(power, splat(0x1p-14F)), splat(0x1p13F));
  const Floats rounded = hn::Sub(hn::Add(size, large), large);
  return hn::CopySign(hn::IfThenElse(hn::Ge(size, splat(65520)), splat(kInfinity), rounded), x);
}

void convert(DType from, DType to, const Operands& in) {
  if (from == DType::f32 && to == DType::f16)
    return in.map<1>(kF32, [](Floats x) HWY_ATTR { return round_to_f16(x); });
  if (from == DType::f32 && to == DType::bf16)
    return in.map<1>(kF32, [](Floats x) HWY_ATTR { return round_to_bf16(x); });
  if (from == DType::f32 && to == DType::boolean) {
    return in.map<1>(kF32, [](Floats x) HWY_ATTR { return to_boolean(hn::Not(hn::Eq(x, splat(0)))); });
  }
  if (from == DType::f32 && to == DType::i32) return in.map_scalars<float>(saturate_to<std::int32_t>);
  if (from == DType::f32 && to == DType::u32) return in.map_scalars<float>(saturate_to<std::uint32_t>);
  if (from == DType::u32 && to == DType::f32) {
    return in.map_scalars<std::uint32_t>([](std::uint32_t x) { return static_cast<float>(x); });
  }
  if ((from == DType::i32 || from == DType::boolean) && to == DType::f32) {
    return in.map<1>(kI32, [](Ints x) HWY_ATTR { return hn::ConvertTo(kF32, x); });
  }
  in.map<1>(kU32, [](Bits x) HWY_ATTR { return x; });
}

void round_and_narrow(const Operands& in) {
  const bool has_instruction = kLanes == kWidestVector && in.a.index_mask == -1 && has_pair_instruction();
  for (std::int64_t row = 0; row < in.rows; ++row) {
    const auto* from = reinterpret_cast<const float*>(in.a.lanes + row * in.a.row_stride);
    auto* to = reinterpret_cast<std::uint16_t*>(in.result.lanes) + row * in.result.row_stride;
    if (has_instruction) narrow_to_pairs(from, in.count, to);
    for (std::int64_t i = 0; !has_instruction && i < in.count; i += kLanes)
      store(round_to_bf16(load(from + (i & in.a.index_mask))), to + i);
  }
}

void execute_one(const Instruction& instruction, const Operands& in) {
  const std::uint32_t integer = instruction.integer;
  switch (instruction.op) {
    case Op::abs: return in.map<1>(kF32, [](Floats x) HWY_ATTR { return hn::Abs(x); });
    case Op::sqrt: return in.map<1>(kF32, [](Floats x) HWY_ATTR { return hn::Sqrt(x); });
    case Op::exp: return in.map<1>(kF32, [](Floats x) HWY_ATTR { return exp(x); });
    case Op::log: return in.map_scalars<float>([](float x) { return std::log(x); });
    case Op::sin: return in.map_scalars<float>([](float x) { return std::sin(x); });
    case Op::cos: return in.map_scalars<float>([](float x) { return std::cos(x); });
    case Op::tanh: return in.map<1>(kF32, [](Floats x) HWY_ATTR { return tanh(x); });
    case Op::erf: return in.map<1>(kF32, [](Floats x) HWY_ATTR { return erf(x); });
    case Op::divide: return in.map<2>(kF32, [](Floats a, Floats b) HWY_ATTR { return hn::Div(a, b); });
    case Op::bit_and: return in.map<2>(kU32, [](Bits a, Bits b) HWY_ATTR { return hn::And(a, b); });
    case Op::bit_or: return in.map<2>(kU32, [](Bits a, Bits b) HWY_ATTR { return hn::Or(a, b); });
    case Op::bit_xor: return in.map<2>(kU32, [](Bits a, Bits b) HWY_ATTR { return hn::Xor(a, b); });
    case Op::shift_right:
      return in.map<1>(kU32,
                       [=](Bits x) HWY_ATTR { return hn::ShiftRightSame(x, static_cast<int>(integer)); });
    case Op::select:
      return in.map<3>(kU32, [](Bits condition, Bits a, Bits b) HWY_ATTR {
        return hn::IfThenElse(hn::Eq(condition, hn::Zero(kU32)), b, a);
      });
    case Op::convert:
      return instruction.narrows ? round_and_narrow(in)
                                 : convert(instruction.operand_type, instruction.result_type, in);
    case Op::bitcast: return convert(DType::u32, DType::u32, in);
    case Op::mix: return in.map<1>(kU32, [](Bits x) HWY_ATTR { return mix(x); });
    case Op::gelu:
      if (instruction.coarse) return in.map<1>(kF32, [](Floats x) HWY_ATTR { return coarse_gelu(x); });
      return in.map<1>(kF32, [](Floats x) HWY_ATTR { return hn::Mul(x, standard_normal(x).cdf); });
    case Op::gelu_gradient:
      if (instruction.coarse)
        return in.map<2>(kF32, [](Floats x, Floats g) HWY_ATTR { return hn::Mul(g, coarse_gelu_slope(x)); });
      return in.map<2>(kF32, [](Floats x, Floats g) HWY_ATTR {
        const Normal normal = standard_normal(x);
        return hn::Mul(g, hn::MulAdd(x, normal.density, normal.cdf));
      });
    case Op::dropout:
      return in.map<3>(kU32, [=, scale = instruction.scale](Bits x, Bits row_seed, Bits offset) HWY_ATTR {
        return hn::IfThenZeroElse(is_dropped(row_seed, offset, integer),
                                  hn::Mul(hn::BitCast(kF32, x), splat(scale)));
      });
    default:
      if (instruction.operand_type == DType::f32) return arithmetic(kF32, instruction.op, in);
      if (instruction.operand_type == DType::i32) return arithmetic(kI32, instruction.op, in);
      return arithmetic(kU32, instruction.op, in);
  }
}

}  // namespace

void execute(std::span<const Instruction> instructions, const Register* registers, std::int64_t rows,
             std::int64_t count, std::span<const Upcoming> upcoming) {
  constexpr std::int64_t kLine = 64;
  const std::int64_t share =
      upcoming.empty() ? 0 : round_up(divide_up(4 * count, std::ssize(instructions)), kLine);
  std::int64_t fetched = 0;
  for (const Instruction& instruction : instructions) {
    for (const auto& [start, row_stride, row_bytes] : upcoming) {
      for (std::int64_t row = 0; row < rows; ++row) {
        for (std::int64_t byte = fetched; byte < std::min(fetched + share, row_bytes); byte += kLine)
          __builtin_prefetch(start + row * row_stride + byte);
      }
    }
    fetched += share;
    const auto [a, b, c] = instruction.operands;
    execute_one(instruction,
                {registers[a], registers[b], registers[c], registers[instruction.result], rows, count});
  }
}

void fill(std::uint32_t bits, std::int64_t count, std::uint32_t* to) {
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(hn::Set(kU32, bits), kU32, to + i);
  std::fill(to + i, to + count, bits);
}

void widen_bf16(const std::uint16_t* from, std::int64_t count, float* to) {
  for_chunks(count, [=](auto chunk) HWY_ATTR { chunk.write(chunk.read(from), to); });
}

void narrow_bf16(const float* from, std::int64_t count, std::uint16_t* to) {
  for_chunks(count, [=](auto chunk) HWY_ATTR { chunk.write(chunk.read(from), to); });
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levin::cpu::simd {

HWY_EXPORT(execute);
HWY_EXPORT(fill);
HWY_EXPORT(widen_bf16);
HWY_EXPORT(narrow_bf16);

void execute(std::span<const Instruction> instructions, const Register* registers, std::int64_t rows,
             std::int64_t count, std::span<const Upcoming> upcoming) {
  HWY_DYNAMIC_DISPATCH(execute)(instructions, registers, rows, count, upcoming);
}

void fill(std::uint32_t bits, std::int64_t count, std::uint32_t* to) {
  HWY_DYNAMIC_DISPATCH(fill)(bits, count, to);
}

void widen_bf16(const std::uint16_t* from, std::int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_bf16)(from, count, to);
}

void narrow_bf16(const float* from, std::int64_t count, std::uint16_t* to) {
  HWY_DYNAMIC_DISPATCH(narrow_bf16)(from, count, to);
}

}  // namespace levin::cpu::simd
#endif
