#include "train/step/loss_scale.hpp"

namespace levin::train {
namespace {

// Those of PyTorch's GradScaler.
constexpr int kFirstExponent = 16;
constexpr int kUpdatesToDouble = 2000;

constexpr int kLargestExponent = 32;

// Slots start at zero, so this one counts from the first exponent.
constexpr std::string_view kHalvings = "optimizer/loss scale halvings";
constexpr std::string_view kStreak = "optimizer/loss scale updates";

}  // namespace

Tensor loss_scale(Draft& draft) {
  const Tensor biased = (127 + kFirstExponent) - draft.read(kHalvings, {DType::i32});
  return graph::bitcast(cast(biased * (1 << 23), DType::u32), DType::f32);
}

Tensor adjust_loss_scale(Draft& draft, const Tensor& overflowed, const Tensor& is_sound) {
  const Tensor halvings = draft.read(kHalvings, {DType::i32});
  const Tensor streak = where(is_sound, draft.read(kStreak, {DType::i32}) + 1, 0);
  Tensor falls = overflowed & (halvings < kFirstExponent);
  const Tensor rises = streak >= kUpdatesToDouble;
  draft.write_whole(kHalvings, maximum(halvings + falls - rises, kFirstExponent - kLargestExponent));
  draft.write_whole(kStreak, where(rises, 0, streak));
  return falls;
}

}  // namespace levin::train
