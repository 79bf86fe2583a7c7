#include "levin/optimizers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"

namespace levin {
namespace {

void expect_fraction(std::string_view name, double value) {
  if (!(value >= 0 && value < 1))
    refuse("the optimizer's {} is {}, but must be at least 0 and below 1", name, value);
}

double decay_of(const Update& update, double usual) {
  const double decay = update.weight_decay(usual);
  if (!std::isfinite(decay) || decay < 0) refuse("the weight decay is {}, but must be 0 or more", decay);
  return decay;
}

Tensor plus_decay(const Tensor& x, const Update& update, double usual) {
  const double decay = decay_of(update, usual);
  return decay == 0 ? x : x + decay * update.weight;
}

void apply_decoupled_decay(Update& update, double usual) {
  const double decay = decay_of(update, usual);
  if (decay != 0) update.weight = update.weight * (1.0 - update.learning_rate * decay);
}

/// 1 - beta^count. Written with tanh, since the plain difference loses half of its digits in early steps.
Tensor bias_correction(double beta, const Tensor& count) {
  if (beta == 0) return 1.0;
  const Tensor t = tanh(count * (-0.5 * std::log(beta)));
  return 2.0 * t / (1.0 + t);
}

/// Advances both moments, and gives their corrected ratio times the scalar `factor`.
template <class Rule>
Tensor adam_step(const Rule& rule, Update& update, const Tensor& gradient, const Tensor& factor) {
  expect_fraction("beta1", rule.beta1);
  expect_fraction("beta2", rule.beta2);
  if (!(rule.epsilon > 0)) refuse("the optimizer's epsilon is {}, but must be above 0", rule.epsilon);
  Tensor& first = update.state[0];
  Tensor& second = update.state[1];
  first = rule.beta1 * first + (1 - rule.beta1) * gradient;
  second = rule.beta2 * second + (1 - rule.beta2) * square(gradient);

  // Both corrections go into scalars, which leaves one root and one division for each element.
  const Tensor root = sqrt(bias_correction(rule.beta2, update.count));
  return (factor * root / bias_correction(rule.beta1, update.count)) * first /
         (sqrt(second) + rule.epsilon * root);
}

template <class Rule>
std::string describe_adam(std::string_view name, const Rule& rule) {
  return fmt::format("{}(learning_rate={}, beta1={}, beta2={}, epsilon={}, weight_decay={})", name,
                     rule.learning_rate, rule.beta1, rule.beta2, rule.epsilon, rule.weight_decay);
}

/// The matrix with its singular values moved to between about 0.7 and 1.2, by Newton-Schulz iteration. The
/// coefficients give up convergence for a steep slope at zero, so that five rounds are enough.
Tensor orthogonalized(const Tensor& matrix) {
  constexpr int kRounds = 5;
  const bool is_tall = matrix.dim(0) > matrix.dim(1);
  Tensor x = matrix * (1.0 / maximum(sqrt(sum_of_squares(matrix)), 1e-7));
  for (int round = 0; round < kRounds; ++round) {
    const Tensor gram = is_tall ? matmul(transpose(x, {1, 0}), x) : linear(x, x);  // of the shorter side
    const Tensor factor = -4.7750 * gram + 2.0315 * matmul(gram, gram);
    x = 3.4445 * x + (is_tall ? matmul(x, factor) : matmul(factor, x));
  }
  return x;
}

/// `decay` takes the fraction that is done of the steps after the warm-up.
Schedule after_warmup(double warmup, const std::function<double(double progress)>& decay) {
  if (!std::isfinite(warmup) || warmup < 0) {
    refuse("the warm-up is {}, but must be a number of steps or a fraction of them", warmup);
  }
  return [warmup, decay](std::int64_t done, std::int64_t total) {
    const auto step = static_cast<double>(done);
    const auto steps = static_cast<double>(total);
    // The margin keeps 0.07 * 100, which is a little over 7, from becoming 8.
    const double rise = warmup < 1 ? std::ceil(warmup * steps - 1e-9) : warmup;
    if (step < rise) return step / rise;
    return decay(std::min(1.0, (step - rise) / std::max(1.0, steps - rise)));
  };
}

}  // namespace

std::vector<std::string> SGD::state() const {
  if (momentum == 0) return {};
  return {"velocity"};
}

void SGD::update(Update& update) const {
  expect_fraction("momentum", momentum);
  Tensor direction = plus_decay(update.gradient, update, weight_decay);
  if (momentum != 0) {
    Tensor& velocity = update.state[0];
    velocity = momentum * velocity + direction;
    direction = nesterov ? direction + momentum * velocity : velocity;
  }
  update.weight = update.weight - update.learning_rate * direction;
}

std::string SGD::describe() const {
  return fmt::format("SGD(learning_rate={}, momentum={}, nesterov={}, weight_decay={})", learning_rate,
                     momentum, nesterov, weight_decay);
}

std::vector<std::string> Adam::state() const { return {"first_moment", "second_moment"}; }

void Adam::update(Update& update) const {
  const Tensor gradient = plus_decay(update.gradient, update, weight_decay);
  update.weight = update.weight - adam_step(*this, update, gradient, update.learning_rate);
}

std::string Adam::describe() const { return describe_adam("Adam", *this); }

void AdamW::update(Update& update) const {
  apply_decoupled_decay(update, weight_decay);
  update.weight = update.weight - adam_step(*this, update, update.gradient, update.learning_rate);
}

std::string AdamW::describe() const { return describe_adam("AdamW", *this); }

void LAMB::update(Update& update) const {
  const Tensor direction = plus_decay(adam_step(*this, update, update.gradient, 1.0), update, weight_decay);
  Tensor rate = update.learning_rate;
  if (update.weight.rank() >= 2) {
    const Tensor weight_norm = sqrt(sum_of_squares(update.weight));
    const Tensor direction_norm = sqrt(sum_of_squares(direction));
    rate = rate * where(minimum(weight_norm, direction_norm) > 0.0, weight_norm / direction_norm, 1.0);
  }
  update.weight = update.weight - rate * direction;
}

std::string LAMB::describe() const { return describe_adam("LAMB", *this); }

std::vector<std::string> Muon::state_for(const Update& update) const {
  return update.is_hidden ? std::vector<std::string>{"momentum"} : state();
}

void Muon::update(Update& update) const {
  constexpr double kAdamStepSize = 0.2;  // The usual root mean square of its elements, at a rate of 1.
  expect_fraction("momentum", momentum);
  if (!update.is_hidden) return AdamW{learning_rate, beta1, beta2, epsilon, weight_decay}.update(update);

  Tensor& average = update.state[0];
  average = momentum * average + (1 - momentum) * update.gradient;
  const Tensor direction = nesterov ? momentum * average + (1 - momentum) * update.gradient : average;
  const double scale = kAdamStepSize * std::sqrt(std::max(direction.dim(0), direction.dim(1)));
  apply_decoupled_decay(update, weight_decay);
  update.weight = update.weight - (update.learning_rate * scale) * orthogonalized(direction);
}

std::string Muon::describe() const {
  return describe_adam(fmt::format("Muon(momentum={}, nesterov={}) and AdamW", momentum, nesterov), *this);
}

Schedule constant_schedule(double warmup) {
  return after_warmup(warmup, [](double /*progress*/) { return 1.0; });
}

Schedule linear_schedule(double warmup) {
  return after_warmup(warmup, [](double progress) { return 1 - progress; });
}

Schedule cosine_schedule(double warmup) {
  return after_warmup(warmup,
                      [](double progress) { return (1 + std::cos(std::numbers::pi * progress)) / 2; });
}

Schedule wsd_schedule(double warmup, double decay) {
  if (!(decay > 0 && decay <= 1)) refuse("a schedule's decay must be above 0 and at most 1, not {}", decay);
  return after_warmup(warmup, [decay](double progress) { return std::min(1.0, (1 - progress) / decay); });
}

}  // namespace levin
