#include "server/turns.hpp"

#include <chrono>

namespace levin::server {

Turns::Place::Place(Turns& turns) : turns_(turns) {
  const std::scoped_lock lock(turns_.mutex_);
  entry_ = turns_.line_.emplace(turns_.line_.end());
}

Turns::Place::~Place() {
  const std::scoped_lock lock(turns_.mutex_);
  turns_.line_.erase(entry_);
  if (!turns_.line_.empty()) turns_.line_.front().notify_one();
}

bool Turns::Place::await_next(const std::function<bool()>& gives_up) {
  // Nothing signals that a client has gone, so a thread that waits looks this often.
  constexpr std::chrono::milliseconds kInterval(100);
  std::unique_lock lock(turns_.mutex_);
  turns_.line_.splice(turns_.line_.end(), turns_.line_, entry_);
  turns_.line_.front().notify_one();
  while (!gives_up()) {
    if (turns_.line_.begin() == entry_) return true;
    entry_->wait_for(lock, kInterval);
  }
  return false;
}

}  // namespace levin::server
