#pragma once

#include <string>

#include "pjrt/client/client.hpp"
#include "pjrt/client/compile.hpp"

namespace levin::pjrt {

struct Loaded {
  Owned<PJRT_LoadedExecutable> executable;
  std::string cudnn_refusal;
};

/// Brings programs onto a client's devices, from the cache or by compiling. A copy needs only the client.
class Loader {
 public:
  Loader(const Client& client, const BackendSettings& settings, std::span<const std::int64_t> device_ids);

  /// Null unless the cache has the program, and the plugin takes it.
  Owned<PJRT_LoadedExecutable> from_cache(const Module& module) const;

  /// Also keeps it in the cache. A refusal by cuDNN is not kept, so each process tries anew.
  Loaded compile(const Module& module) const;

  /// The same, but a refusal by cuDNN throws.
  Owned<PJRT_LoadedExecutable> compile_as_it_is(const Module& module) const;

 private:
  std::string key_of(const Module& module) const;

  const Client* client_;
  CompileCache cache_;
  std::string options_;
  std::string circumstances_;  // A hash of all but the code that decides what a compile gives.
};

/// The part of a loaded program that can be inspected.
Owned<PJRT_Executable> executable_of(const Plugin& plugin, PJRT_LoadedExecutable* loaded);

}  // namespace levin::pjrt
