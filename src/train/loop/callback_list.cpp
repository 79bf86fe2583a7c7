#include "train/loop/callback_list.hpp"

#include "core/fail.hpp"

namespace levin::train {

void CallbackList::set_up(const std::vector<std::shared_ptr<Callback>>& callbacks, Run& run) {
  for (const auto& callback : callbacks) {
    if (!callback) refuse("TrainerOptions::callbacks holds a null pointer");
    allow_late_logs_ = allow_late_logs_ && callback->allows_late_logs();
    if (run.state().info.rank != 0 && !callback->runs_on_every_worker()) continue;
    callback->setup(run);
    active_.push_back(callback);
  }
}

void CallbackList::tear_down() {
  std::exception_ptr first_error;
  for (; !active_.empty(); active_.pop_back()) {
    try {
      active_.back()->teardown();
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

void CallbackList::report(Run& run, const std::exception_ptr& error) const {
  for (const auto& callback : active_) {
    try {
      callback->on_exception(run, error);
    } catch (...) {
      continue;
    }
  }
}

CallbackStates CallbackList::save_states() const {
  CallbackStates states;
  for (const auto& [name, callback] : by_state_name()) states[name] = callback->save_state();
  return states;
}

void CallbackList::load_states(const CallbackStates& states) const {
  for (const auto& [name, callback] : by_state_name()) {
    if (const auto state = states.find(name); state != states.end()) callback->load_state(state->second);
  }
}

// Callbacks that give the same name are told apart by their order.
std::map<std::string, Callback*> CallbackList::by_state_name() const {
  std::map<std::string, Callback*> named;
  std::map<std::string, int> uses;
  for (const auto& callback : active_) {
    const std::string name = callback->state_name();
    if (name.empty()) continue;
    const int use = ++uses[name];
    named[use == 1 ? name : fmt::format("{} #{}", name, use)] = callback.get();
  }
  return named;
}

}  // namespace levin::train
