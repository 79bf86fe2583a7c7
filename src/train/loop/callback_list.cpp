#include "train/loop/callback_list.hpp"

#include "core/fail.hpp"
#include "train/step/run_resources.hpp"

namespace {

// The last message that came to the default hook. Only so can a run tell that a callback does not listen.
thread_local const std::string* dropped_message = nullptr;

}  // namespace

void levin::Callback::on_message(const std::string& message) { dropped_message = &message; }

namespace levin::train {

void CallbackList::set_up(const std::vector<std::shared_ptr<Callback>>& callbacks, Run& run,
                          RunResources& resources) {
  for (const auto& callback : callbacks) {
    if (!callback) refuse("TrainerOptions::callbacks holds a null pointer");
    allow_late_logs_ = allow_late_logs_ && callback->allows_late_logs();
    if (run.state().info.rank != 0 && !callback->runs_on_every_worker()) continue;
    callback->setup(run);
    active_.push_back(callback);
    resources.at_close([this] { tear_down_last(); });
  }
}

void CallbackList::tear_down_last() {
  const std::shared_ptr<Callback> last = std::move(active_.back());
  active_.pop_back();
  last->teardown();
}

bool CallbackList::warn(const std::string& warning) const {
  bool is_taken = false;
  for (const auto& callback : active_) {
    dropped_message = nullptr;
    callback->on_warning(warning);
    is_taken = is_taken || dropped_message != &warning;
  }
  return is_taken;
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
