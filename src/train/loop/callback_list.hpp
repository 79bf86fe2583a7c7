#pragma once

#include <exception>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "levin/callback.hpp"

namespace levin::train {

class RunResources;

using CallbackStates = std::map<std::string, std::string>;

/// The callbacks of one run. Only those that are set up get hooks.
class CallbackList {
 public:
  /// `resources` tears them down when it closes.
  void set_up(const std::vector<std::shared_ptr<Callback>>& callbacks, Run& run, RunResources& resources);

  /// As in `call(&Callback::on_log, run, row)`.
  template <class Hook, class... Args>
  void call(Hook hook, Args&... args) const {
    for (const auto& callback : active_) (*callback.*hook)(args...);
  }

  /// Returns false if none of them overrides `on_warning` or `on_message`.
  bool warn(const std::string& warning) const;

  /// Errors from this hook are dropped, since the one being reported came first.
  void report(Run& run, const std::exception_ptr& error) const;

  /// Those that run on the first worker alone count on all.
  bool allow_late_logs() const { return allow_late_logs_; }

  CallbackStates save_states() const;

  /// A callback that the earlier process did not have starts afresh.
  void load_states(const CallbackStates& states) const;

 private:
  void tear_down_last();
  std::map<std::string, Callback*> by_state_name() const;

  std::vector<std::shared_ptr<Callback>> active_;
  bool allow_late_logs_ = true;
};

}  // namespace levin::train
