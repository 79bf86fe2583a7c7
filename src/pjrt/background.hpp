#pragma once

#include <functional>
#include <memory>

#include "graph/backend.hpp"

namespace levin::pjrt {

/// Calls `compile` on a thread of its own, once fewer than `most_at_once` others run. If the result is
/// dropped first, it is not called. Once called it cannot be ended, so it must own all that it uses, and the
/// caller's thread waits for it at its own end.
std::unique_ptr<graph::Compilation> in_background(std::function<std::unique_ptr<graph::Executable>()> compile,
                                                  int most_at_once);

bool is_compiling();

/// A compilation that is over.
std::unique_ptr<graph::Compilation> at_hand(std::unique_ptr<graph::Executable> executable);

}  // namespace levin::pjrt
