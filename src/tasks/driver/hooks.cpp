#include "tasks/driver/hooks.hpp"

namespace levin::tasks {
namespace {

struct Hooks final : Callback {
  bool runs_on_every_worker() const override { return false; }
  bool allows_late_logs() const override { return true; }

  void on_start(Run& /*run*/) override {
    if (at_start) at_start();
  }

  void on_end(Run& /*run*/, const Result& result) override {
    if (at_end) at_end(result);
  }

  std::function<void()> at_start;
  std::function<void(const Result&)> at_end;
};

}  // namespace

std::shared_ptr<Callback> when_training_starts(std::function<void()> action) {
  auto hooks = std::make_shared<Hooks>();
  hooks->at_start = std::move(action);
  return hooks;
}

std::shared_ptr<Callback> when_run_ends(std::function<void(const Result&)> action) {
  auto hooks = std::make_shared<Hooks>();
  hooks->at_end = std::move(action);
  return hooks;
}

}  // namespace levin::tasks
