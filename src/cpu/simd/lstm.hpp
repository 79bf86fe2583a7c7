#pragma once

#include <cstdint>

/// What an LSTM does at one token, beside its product. Gates are four runs of `width`.
namespace levin::cpu::simd {

struct LstmToken {
  std::int64_t width;
  const float* input_share;  ///< Of the gates.
  const float* state_share;
  const float* cell_before;
  float* gates;
  float* cell;
  float* state;
};

void lstm_step(const LstmToken& token);

struct LstmTokenGradient {
  std::int64_t width;
  const float* gates;
  const float* cell;
  const float* cell_before;
  const float* cotangent;
  const float* of_state;  ///< From the next token.
  float* of_cell;         ///< From the next token, and then for the one before.
  float* of_gates;
};

void lstm_step_back(const LstmTokenGradient& token);

}  // namespace levin::cpu::simd
