#pragma once

#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/backend.hpp"
#include "levin/accelerator.hpp"
#include "levin/environment.hpp"
#include "workers/mpi_group.hpp"

/// A run gets its accelerator in two stages, so that its precision can be set up between them: `choose` tells
/// what the hardware is without touching it, and `OpenAccelerator` loads the plugin.
namespace levin::devices {

/// The end of each message about an accelerator that cannot start.
inline constexpr std::string_view kCpuAdvice = ". To run on the CPU instead, give `accelerator.kind = cpu`";

struct Choice {
  /// What was asked for, with `kind`, `plugin` and `threads` resolved.
  Accelerator accelerator;

  /// The devices of that kind, as discovery saw them.
  FoundDevices hardware;

  /// Reads after "because", as in "this machine has no TPU or GPU".
  std::string reason;
  std::vector<std::string> warnings;

  AcceleratorKind kind() const { return accelerator.kind; }
  bool computes_in_bf16() const { return hardware.computes_in_bf16; }
};

/// Throws where a run could not start: for a kind that is absent, and for a TPU that is there but unusable.
Choice choose(const Accelerator& accelerator);

/// Which other processes a run computes with.
struct Partners {
  /// Those that the plugin knows of: the workers of `group`, or without one the other hosts of a TPU pod.
  bool joins_hosts = false;
  workers::MpiGroup* group = nullptr;

  /// For a pod without a group: how long a host waits for the others, or 0 for ever, and a folder that they
  /// share.
  std::chrono::seconds timeout{};
  std::filesystem::path folder;
};

/// A back end, and the environment variables that its plugin needs, which are restored when this goes.
/// Buffers and executables must go first.
class OpenAccelerator {
 public:
  explicit OpenAccelerator(Choice choice, const Partners& partners = {});

  graph::Backend& backend() const { return *backend_; }
  const Choice& choice() const { return choice_; }

  /// For a run's first line: "tpu (4 x v5e, platform tpu) because this machine has a TPU".
  std::string describe() const;

 private:
  Choice choice_;
  std::list<ScopedEnvironment> environment_;
  std::unique_ptr<graph::Backend> backend_;
};

}  // namespace levin::devices
