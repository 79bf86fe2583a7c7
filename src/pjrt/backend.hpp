#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/backend.hpp"
#include "levin/error.hpp"
#include "pjrt/compile_cache.hpp"

namespace levin::workers {
class Network;
}

namespace levin::pjrt {

/// A device has no room for a buffer, or a compiler knows that it would have none for a program.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// Settings of a plugin, by name. Plugins refuse names that they do not know.
using Option = std::variant<bool, std::int64_t, float, std::string, std::vector<std::int64_t>>;
using Options = std::map<std::string, Option>;

struct BackendSettings {
  std::filesystem::path plugin;
  Options client_options;

  /// XLA's flags, without their dashes. Booleans, integers and strings only.
  Options compiler_flags;
  bool tries_cudnn = false;
  CompileCache cache;
  /// What else a compiled program depends on, such as the versions of the plugin's libraries.
  std::string surroundings;

  /// 0 takes all that the plugin has.
  int devices = 0;

  /// For XLA's CPU plugin alone, which has as many devices as it is told.
  int cpu_devices = 1;
  int cpu_threads = 1;

  /// Whether programs run on the devices of all hosts that the plugin knows of, or on the local ones alone.
  bool joins_hosts = false;
  /// The job whose workers are those hosts, and what the plugin is told besides when it first meets them.
  /// Without one, only libtpu finds other hosts.
  std::shared_ptr<workers::Network> network;
  Options network_options;
};

/// A back end on a plugin's devices. The plugin and its client stay until the process ends.
std::unique_ptr<graph::Backend> make_backend(const BackendSettings& settings);

/// Hardware that is described to a plugin, and need not be present.
struct Topology {
  std::filesystem::path plugin;
  std::string name;
  Options options;
  Options compiler_flags;
  bool tries_cudnn = false;
};

/// Compiles for a topology with the vendor's own compiler, to learn what a program would take there.
class Compiler {
 public:
  virtual ~Compiler() = default;

  virtual const graph::BackendTraits& traits() const = 0;
  virtual graph::MemoryUse measure(const graph::Program& program) const = 0;
};

std::unique_ptr<Compiler> make_compiler(const Topology& topology);

/// What back ends have had plugins do in this process.
struct CompileCounts {
  std::int64_t compiled = 0;
  std::int64_t with_cudnn = 0;
};

CompileCounts compile_counts();

/// Why this build can load no plugin, with the remedy. Empty if it can.
std::string missing_support();

/// Where XLA's CPU plugin was when Levin was built. Empty if it was nowhere.
std::filesystem::path cpu_plugin_of_build();

}  // namespace levin::pjrt
