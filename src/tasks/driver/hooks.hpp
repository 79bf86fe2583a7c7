#pragma once

#include <functional>
#include <memory>

#include "levin/callback.hpp"

/// Functions as callbacks. They run on the first worker alone, while the run holds its folder's lock.
namespace levin::tasks {

/// A run that is complete already does not start to train.
std::shared_ptr<Callback> when_training_starts(std::function<void()> action);

/// For any end but an error.
std::shared_ptr<Callback> when_run_ends(std::function<void(const Result&)> action);

}  // namespace levin::tasks
