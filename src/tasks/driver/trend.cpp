#include "tasks/driver/trend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/json.hpp"

namespace levin::tasks {

bool Trend::was_improving() const {
  // A loss near zero can halve without a change to any answer.
  constexpr double kClearShare = 0.05;
  constexpr double kLeastFall = 0.01;
  if (losses_.size() < 2) return false;
  const auto earlier = std::span(losses_).first(losses_.size() * 3 / 4);
  const double before = std::ranges::min(earlier);
  return before - losses_.back() > std::max(kClearShare * before, kLeastFall);
}

double Trend::rise() const { return losses_.empty() ? 0 : losses_.back() - std::ranges::min(losses_); }

void Trend::on_validation_end(Run& /*run*/, const MetricValues& metrics) {
  if (const double loss = metrics.at("val_loss"); std::isfinite(loss)) losses_.push_back(loss);
}

std::string Trend::save_state() const {
  return fmt::format(R"({{"losses": [{}]}})", fmt::join(losses_, ", "));
}

void Trend::load_state(const std::string& state) {
  losses_ =
      formats::JsonObject::parse(state, "the state of " + state_name()).get<std::vector<double>>("losses");
}

}  // namespace levin::tasks
