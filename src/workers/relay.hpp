#pragma once

#include <string>
#include <string_view>
#include <thread>

#include "core/descriptor.hpp"

namespace levin::workers {

/// Carries what `mpirun` prints to one of this process's streams. `mpirun` crashes if a write of its own
/// fails, as to a pipe whose reader has gone.
class Relay {
 public:
  explicit Relay(int stream);

  void connect_child() const;

  /// It runs until the child has gone.
  std::jthread start();

 private:
  void pass_on(std::string_view text) const;
  void take_line(const std::string& line);

  int stream_;
  Descriptor reading_;
  Descriptor writing_;
  std::string remark_;  // One of `mpirun`'s, from its first rule of dashes on, while it lacks the second.
};

}  // namespace levin::workers
