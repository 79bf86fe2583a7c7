// The callbacks that act when validation has stopped getting better.

#include <algorithm>
#include <optional>

#include "core/fail.hpp"
#include "formats/json.hpp"
#include "levin/callbacks.hpp"
#include "train/loop/monitor.hpp"

namespace levin {
namespace {

class Patience final : public Callback {
 public:
  using Action = std::function<void(Run& run, const std::string& reason)>;

  Patience(std::string purpose, EarlyStopping rule, Action act)
      : purpose_(std::move(purpose)), rule_(std::move(rule)), act_(std::move(act)) {
    rule_.monitor.goal = train::goal_of(rule_.monitor);
    if (rule_.patience < 1) refuse("the patience of {} must be at least 1, not {}", purpose_, rule_.patience);
    if (!(rule_.min_delta >= 0))
      refuse("the min_delta of {} must be at least 0, not {}", purpose_, rule_.min_delta);
  }

  bool allows_late_logs() const override { return true; }
  bool needs_validation() const override { return true; }

  void setup(Run& /*run*/) override {
    best_.reset();
    failures_ = 0;
  }

  void on_validation_end(Run& run, const MetricValues& metrics) override {
    const double value = train::monitored_value(rule_.monitor, metrics);
    if (train::improves(rule_.monitor, value, best_, rule_.min_delta)) {
      best_ = value;
      failures_ = 0;
    } else if (++failures_ >= rule_.patience) {
      act_(run, fmt::format("{} has not improved in the last {} of the validations", rule_.monitor.metric,
                            failures_));
      failures_ = 0;
    }
  }

  std::string state_name() const override { return purpose_ + " on " + rule_.monitor.metric; }

  std::string save_state() const override {
    return fmt::format(R"({{"best": {}, "failures": {}}})", best_ ? fmt::format("{}", *best_) : "null",
                       failures_);
  }

  void load_state(const std::string& state) override {
    const auto object = formats::JsonObject::parse(state, "the state of " + state_name());
    if (object.has("best")) best_ = object.get<double>("best");
    failures_ = object.get<int>("failures");
  }

 private:
  std::string purpose_;
  EarlyStopping rule_;
  Action act_;
  std::optional<double> best_;
  int failures_ = 0;
};

}  // namespace

std::shared_ptr<Callback> stop_early(EarlyStopping rule) {
  const auto stop = [](Run& run, const std::string& reason) {
    run.say("stopping early: " + reason);
    run.request_stop(Status::early_stopped);
  };
  return std::make_shared<Patience>("early stopping", std::move(rule), stop);
}

std::shared_ptr<Callback> lower_rate_on_plateau(Plateau rule) {
  if (!(rule.factor > 0 && rule.factor < 1) || !(rule.min_factor >= 0 && rule.min_factor <= 1))
    refuse("a plateau needs a factor between 0 and 1, and a min_factor from 0 to 1");
  const auto lower = [rule](Run& run, const std::string& reason) {
    const double factor = std::max(run.state().rate_factor * rule.factor, rule.min_factor);
    if (factor >= run.state().rate_factor) return;
    run.set_rate_factor(factor);
    run.say(fmt::format("lowering the rate to {:.3g} of the schedule's: {}", factor, reason));
  };
  return std::make_shared<Patience>(
      "a plateau", EarlyStopping{std::move(rule.monitor), rule.patience, rule.min_delta}, lower);
}

}  // namespace levin
