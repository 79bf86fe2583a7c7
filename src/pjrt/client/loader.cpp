#include "pjrt/client/loader.hpp"

#include <atomic>

#include "core/checksum.hpp"
#include "core/environment.hpp"
#include "core/machine.hpp"
#include "core/mapped_file.hpp"
#include "workers/message.hpp"

namespace levin::pjrt {
namespace {

std::atomic<std::int64_t> compiled_count = 0;
std::atomic<std::int64_t> with_cudnn_count = 0;

// The CUDA plugin states only CUDA's version. A library's build id and symbols are at its start.
void add_build(const Plugin& plugin, workers::Message& facts) {
  constexpr std::size_t kStart = std::size_t{1} << 20;
  const MappedFile file(plugin.file());
  facts.number(std::ssize(file.bytes())).text(file.text().substr(0, kStart));
}

}  // namespace

CompileCounts compile_counts() { return {compiled_count, with_cudnn_count}; }

Loader::Loader(const Client& client, const BackendSettings& settings,
               std::span<const std::int64_t> device_ids)
    : client_(&client),
      cache_(settings.cache),
      options_(compile_options(device_ids, settings.compiler_flags)) {
  if (cache_.folder.empty()) return;
  workers::Message facts;
  facts.text(options_).text(client.platform()).text(client.platform_version()).number(client.host());
  add_build(client.plugin(), facts);
  facts.text(settings.surroundings);
  for (const Client::Device& device : client.devices()) facts.number(device.host).text(device.description);
  for (const char* name : {"XLA_FLAGS", "LIBTPU_INIT_ARGS"})
    facts.text(environment_variable(name).value_or(""));
  // XLA's CPU plugin compiles for the instructions at hand, and a cluster's hosts share a home folder.
  if (client.is_cpu()) facts.text(processor_features()).number(settings.cpu_threads);
  circumstances_ = to_hex(checksum(facts.bytes()));
}

std::string Loader::key_of(const Module& module) const {
  return to_hex(checksum(module.code())) + '-' + circumstances_;
}

Owned<PJRT_LoadedExecutable> Loader::from_cache(const Module& module) const {
  const std::optional<std::string> kept = cache_.find(key_of(module));
  if (!kept) return nullptr;
  const Plugin& plugin = client_->plugin();
  PJRT_Executable_DeserializeAndLoad_Args args{.client = client_->handle(),
                                               .serialized_executable = kept->data(),
                                               .serialized_executable_size = kept->size()};
  if (!plugin.try_call(&PJRT_Api::PJRT_Executable_DeserializeAndLoad, args)) return nullptr;
  return plugin.own(args.loaded_executable, &PJRT_Api::PJRT_LoadedExecutable_Destroy);
}

Loaded Loader::compile(const Module& module) const {
  Loaded loaded;
  module.compile_by([&](const Module& tried) {
    if (&tried != &module) loaded.executable = from_cache(tried);
    if (!loaded.executable) loaded.executable = compile_as_it_is(tried);
    if (tried.calls_cudnn()) ++with_cudnn_count;
    loaded.cudnn_refusal = tried.cudnn_refusal();
  });
  return loaded;
}

Owned<PJRT_LoadedExecutable> Loader::compile_as_it_is(const Module& module) const {
  const Plugin& plugin = client_->plugin();
  const Padded<PJRT_Program> code = module.as_argument();
  const auto compiled = plugin.call("compile a program", &PJRT_Api::PJRT_Client_Compile,
                                    {.client = client_->handle(),
                                     .program = &code.fields,
                                     .compile_options = options_.data(),
                                     .compile_options_size = options_.size()});
  auto loaded = plugin.own(compiled.executable, &PJRT_Api::PJRT_LoadedExecutable_Destroy);
  ++compiled_count;
  if (cache_.folder.empty()) return loaded;

  const auto executable = executable_of(plugin, loaded.get());
  PJRT_Executable_Serialize_Args args{.executable = executable.get()};
  if (plugin.try_call(&PJRT_Api::PJRT_Executable_Serialize, args)) {
    const Owned<PJRT_SerializedExecutable> bytes(args.serialized_executable,
                                                 args.serialized_executable_deleter);
    cache_.keep(key_of(module), {args.serialized_bytes, args.serialized_bytes_size});
  }
  return loaded;
}

Owned<PJRT_Executable> executable_of(const Plugin& plugin, PJRT_LoadedExecutable* loaded) {
  const auto inner = plugin.call("inspect a program", &PJRT_Api::PJRT_LoadedExecutable_GetExecutable,
                                 {.loaded_executable = loaded});
  return plugin.own(inner.executable, &PJRT_Api::PJRT_Executable_Destroy);
}

}  // namespace levin::pjrt
