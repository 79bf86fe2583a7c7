#pragma once

#include <span>
#include <string>

#include "pjrt/client/plugin.hpp"

namespace levin::pjrt {

/// XLA's CompileOptionsProto. Replica `i` runs on the device with the id `device_ids[i]`.
std::string compile_options(std::span<const std::int64_t> device_ids, const Options& flags);

/// A program as a plugin's compiler gets it, with or without devices to run on.
class Module {
 public:
  Module(graph::Program program, graph::BackendTraits traits);

  const graph::Program& program() const { return program_; }
  const std::string& code() const { return code_; }
  bool calls_cudnn() const;

  /// The same program in plain operations, and why it was made so.
  Module without_cudnn(std::string refusal) const;
  const std::string& cudnn_refusal() const { return cudnn_refusal_; }

  /// A view of the code.
  Padded<PJRT_Program> as_argument() const;

  /// Calls `compile` for this. If that throws for code with cuDNN's attention, calls it again for a module
  /// without, whose refusal is the first line of the error.
  void compile_by(const std::function<void(const Module&)>& compile) const;

 private:
  graph::Program program_;
  graph::BackendTraits traits_;
  std::string code_;
  std::string cudnn_refusal_;
};

/// What holds for any plugin.
graph::BackendTraits traits_for(std::string platform, int replicas, bool tries_cudnn);

/// The compiler's figures, or the bare sizes of the inputs and outputs where the plugin gives none.
graph::MemoryUse memory_of(const Plugin& plugin, PJRT_Executable* executable, const graph::Program& program);

std::int64_t device_id(const Plugin& plugin, PJRT_DeviceDescription* description);

}  // namespace levin::pjrt
