#include "pjrt/client/compile.hpp"

#include "formats/protobuf.hpp"
#include "pjrt/cudnn.hpp"
#include "pjrt/stablehlo.hpp"

namespace levin::pjrt {
namespace {

using formats::ProtoWriter;

constexpr std::string_view kFormat = "mlir";

std::int64_t total_bytes(const std::vector<Tensor>& tensors) {
  std::int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += graph::type_of(tensor).byte_size();
  return bytes;
}

class TopologyCompiler final : public Compiler {
 public:
  explicit TopologyCompiler(const Topology& topology)
      : plugin_(Plugin::load(topology.plugin)), flags_(topology.compiler_flags) {
    const std::string task = "describe the target to " + topology.plugin.string();
    const auto options = named_values(topology.options);
    const auto created = plugin_.call(task, &PJRT_Api::PJRT_TopologyDescription_Create,
                                      {.topology_name = topology.name.data(),
                                       .topology_name_size = topology.name.size(),
                                       .create_options = options.data(),
                                       .num_options = options.size()});
    topology_ = plugin_.own(created.topology, &PJRT_Api::PJRT_TopologyDescription_Destroy);

    const auto devices = plugin_.call(task, &PJRT_Api::PJRT_TopologyDescription_GetDeviceDescriptions,
                                      {.topology = topology_.get()});
    for (auto* device : std::span(devices.descriptions, devices.num_descriptions)) {
      device_ids_.push_back(device_id(plugin_, device));
    }
    const auto platform =
        plugin_.call(task, &PJRT_Api::PJRT_TopologyDescription_PlatformName, {.topology = topology_.get()});
    traits_ = traits_for({platform.platform_name, platform.platform_name_size},
                         static_cast<int>(device_ids_.size()), topology.tries_cudnn);
  }

  const graph::BackendTraits& traits() const override { return traits_; }

  graph::MemoryUse measure(const graph::Program& program) const override {
    Owned<PJRT_Executable> executable;
    Module(program, traits_).compile_by([&](const Module& module) {
      Options flags = flags_;
      // A plugin that is too old to know it refuses, and then gets the module without.
      if (module.calls_cudnn())
        flags["xla_gpu_cudnn_deviceless_compilation_mode"] = std::string("CUDNN_DEVICELESS_COMPILATION_AUTO");
      const std::string options = compile_options(device_ids_, flags);
      const Padded<PJRT_Program> code = module.as_argument();
      const auto compiled = plugin_.call("compile for the target", &PJRT_Api::PJRT_Compile,
                                         {.topology = topology_.get(),
                                          .program = &code.fields,
                                          .compile_options = options.data(),
                                          .compile_options_size = options.size()});
      executable = plugin_.own(compiled.executable, &PJRT_Api::PJRT_Executable_Destroy);
    });
    return memory_of(plugin_, executable.get(), program);
  }

 private:
  const Plugin& plugin_;
  Options flags_;
  Owned<PJRT_TopologyDescription> topology_;
  std::vector<std::int64_t> device_ids_;
  graph::BackendTraits traits_;
};

}  // namespace

std::string compile_options(std::span<const std::int64_t> device_ids, const Options& flags) {
  const std::int64_t replicas = std::ssize(device_ids);
  ProtoWriter assignment;
  assignment.add_integer(1, replicas);                                 // replica_count
  assignment.add_integer(2, 1);                                        // computation_count
  assignment.add_message(3, ProtoWriter().add_packed(1, device_ids));  // computation_devices

  ProtoWriter build;
  build.add_integer(1, -1);          // device_ordinal
  build.add_integer(4, replicas);    // num_replicas
  build.add_integer(5, 1);           // num_partitions, without which XLA aborts
  build.add_message(9, assignment);  // device_assignment

  ProtoWriter options;
  options.add_message(3, build);  // executable_build_options
  for (const auto& [name, flag] : flags) {
    ProtoWriter value;
    if (const auto* text = std::get_if<std::string>(&flag)) {
      value.add_bytes(1, *text);  // string_field
    } else if (const auto* integer = std::get_if<std::int64_t>(&flag)) {
      value.add_integer(3, *integer);  // int_field
    } else {
      value.add_integer(2, std::get<bool>(flag) ? 1 : 0);  // bool_field
    }
    options.add_message(7, ProtoWriter().add_bytes(1, name).add_message(2, value));  // env_option_overrides
  }
  return options.bytes();
}

Module::Module(graph::Program program, graph::BackendTraits traits)
    : program_(std::move(program)), traits_(std::move(traits)), code_(to_stablehlo(program_, traits_)) {}

bool Module::calls_cudnn() const {
  return traits_.has_flash_attention && code_.find(kCudnnTargetPrefix) != std::string::npos;
}

Padded<PJRT_Program> Module::as_argument() const {
  return Padded(PJRT_Program{.code = const_cast<char*>(code_.data()),
                             .code_size = code_.size(),
                             .format = kFormat.data(),
                             .format_size = kFormat.size()});
}

Module Module::without_cudnn(std::string refusal) const {
  graph::BackendTraits traits = traits_;
  traits.has_flash_attention = false;
  Module plain(program_, traits);
  plain.cudnn_refusal_ = std::move(refusal);
  return plain;
}

void Module::compile_by(const std::function<void(const Module&)>& compile) const try {
  compile(*this);
} catch (const OutOfMemory&) {
  throw;
} catch (const Error& refusal) {
  if (!calls_cudnn()) throw;
  const std::string_view message = refusal.what();
  compile(without_cudnn(std::string(message.substr(0, message.find('\n')))));
}

graph::BackendTraits traits_for(std::string platform, int replicas, bool tries_cudnn) {
  const bool is_cpu = platform == "cpu";
  return {.platform = std::move(platform),
          .replicas = replicas,
          .compiles_slowly = true,
          .has_flash_attention = tries_cudnn,
          .is_memory_bound = !is_cpu};
}

graph::MemoryUse memory_of(const Plugin& plugin, PJRT_Executable* executable, const graph::Program& program) {
  PJRT_Executable_GetCompiledMemoryStats_Args stats{.executable = executable};
  if (!plugin.try_call(&PJRT_Api::PJRT_Executable_GetCompiledMemoryStats, stats)) {
    return {.inputs = total_bytes(program.inputs), .outputs = total_bytes(program.outputs)};
  }
  return {.inputs = stats.argument_size_in_bytes,
          .outputs = stats.output_size_in_bytes - stats.alias_size_in_bytes,
          .temporary = stats.temp_size_in_bytes + stats.generated_code_size_in_bytes};
}

std::int64_t device_id(const Plugin& plugin, PJRT_DeviceDescription* description) {
  return plugin
      .call("identify a device", &PJRT_Api::PJRT_DeviceDescription_Id, {.device_description = description})
      .id;
}

std::unique_ptr<Compiler> make_compiler(const Topology& topology) {
  return std::make_unique<TopologyCompiler>(topology);
}

}  // namespace levin::pjrt
