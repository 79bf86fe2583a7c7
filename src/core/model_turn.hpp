#pragma once

#include <future>
#include <utility>

#include "levin/fork_gate.hpp"

namespace levin {

/// Two batches are under way at once, each on a thread, so that one is tokenized and compiled while the model
/// works on the other. They use the model in turn: it takes all cores, and the hosts of a pod must keep one
/// order.
class ModelTurn {
 public:
  /// For the calling thread, until this is destroyed. The turn comes when `earlier` is ready, if it is valid.
  explicit ModelTurn(std::shared_future<void> earlier) : earlier_(std::move(earlier)) { current() = this; }
  ~ModelTurn() { current() = nullptr; }
  ModelTurn(const ModelTurn&) = delete;
  ModelTurn& operator=(const ModelTurn&) = delete;

  /// Returns at once on a thread that has none.
  static void wait() {
    if (current() != nullptr && current()->earlier_.valid()) current()->earlier_.get();
  }

 private:
  static ModelTurn*& current() {
    static thread_local ModelTurn* turn = nullptr;
    return turn;
  }

  std::shared_future<void> earlier_;
  fork_gate::Pass pass_{fork_gate::Pass::Kind::helper};  // A fork waits for the batches under way.
};

}  // namespace levin
