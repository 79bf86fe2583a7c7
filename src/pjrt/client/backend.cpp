#include "pjrt/backend.hpp"

#include <algorithm>
#include <chrono>
#include <map>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/mapped_array.hpp"
#include "pjrt/background.hpp"
#include "pjrt/client/loader.hpp"
#include "pjrt/cudnn_trial.hpp"

namespace levin::pjrt {
namespace {

using graph::Type;

class DeviceBuffer final : public graph::Buffer {
 public:
  DeviceBuffer(Type type, Shards shards) : type_(std::move(type)) { replace(std::move(shards)); }

  const Type& type() const override { return type_; }
  const std::shared_ptr<const Shards>& shards() const { return shards_; }

  /// The old handles are spent once their memory has been donated, but must still be destroyed.
  void replace(Shards shards) { shards_ = std::make_shared<const Shards>(std::move(shards)); }

 private:
  Type type_;
  std::shared_ptr<const Shards> shards_;
};

std::vector<Type> types_of(const std::vector<Tensor>& tensors) {
  std::vector<Type> types(tensors.size());
  std::ranges::transform(tensors, types.begin(), graph::type_of);
  return types;
}

class DeviceExecutable final : public graph::Executable {
 public:
  DeviceExecutable(Client& client, const Module& module, Loaded loaded, std::size_t local_replicas)
      : client_(client),
        replicas_(local_replicas),
        inputs_(types_of(module.program().inputs)),
        outputs_(types_of(module.program().outputs)),
        fingerprint_(static_cast<std::uint32_t>(checksum(module.code()))),
        loaded_(std::move(loaded.executable)),
        cudnn_refusal_(std::move(loaded.cudnn_refusal)),
        memory_(memory_of(client.plugin(), executable_of(client.plugin(), loaded_.get()).get(),
                          module.program())) {
    for (const auto& update : module.program().updates) updated_.push_back(update.input);
  }

  std::vector<graph::BufferPtr> run(std::span<graph::Buffer* const> inputs,
                                    const graph::ProfileSink& profile) const override {
    graph::check_arguments(inputs_, inputs);  // A plugin may abort on wrong ones.
    std::vector<std::shared_ptr<const Shards>> arguments;
    arguments.reserve(inputs.size());
    for (auto* input : inputs) arguments.push_back(dynamic_cast<DeviceBuffer&>(*input).shards());

    if (profile) client_.finish();
    const auto start = std::chrono::steady_clock::now();
    auto results = client_.launch(loaded_.get(), fingerprint_, replicas_, std::move(arguments),
                                  outputs_.size() + updated_.size());
    auto result = results.begin();
    std::vector<graph::BufferPtr> outputs;
    outputs.reserve(outputs_.size());
    for (const Type& type : outputs_)
      outputs.push_back(std::make_unique<DeviceBuffer>(type, std::move(*result++)));
    for (const int input : updated_)
      dynamic_cast<DeviceBuffer&>(*inputs[input]).replace(std::move(*result++));
    if (profile) {
      client_.finish();
      profile("program", start, std::chrono::steady_clock::now());
    }
    return outputs;
  }

  graph::MemoryUse memory() const override { return memory_; }
  std::string refusal_of_flash_attention() const override { return cudnn_refusal_; }

 private:
  Client& client_;
  std::size_t replicas_;
  std::vector<Type> inputs_;
  std::vector<Type> outputs_;
  std::vector<int> updated_;
  std::uint32_t fingerprint_;
  Owned<PJRT_LoadedExecutable> loaded_;
  std::string cudnn_refusal_;
  graph::MemoryUse memory_;
};

class DeviceBackend final : public graph::Backend {
 public:
  explicit DeviceBackend(BackendSettings settings) : client_(Client::shared(settings)) {
    if (client_.is_cpu()) {
      // With it, a maximum can lose NaN.
      settings.compiler_flags.emplace("xla_cpu_enable_fast_min_max", false);
      // It packs a weight once for its address, and so goes on with the old values after an update in place.
      settings.compiler_flags.emplace("xla_cpu_use_xnnpack", false);
    }
    std::map<int, std::vector<Client::Device>> by_host;
    for (const Client::Device& device : client_.devices()) {
      if (settings.joins_hosts || device.host == client_.host()) by_host[device.host].push_back(device);
    }
    const std::int64_t local = std::ssize(by_host.at(client_.host()));
    if (settings.devices > local) {
      refuse("{} devices were asked for, but the {} plugin has {}: lower `accelerator.devices`",
             settings.devices, client_.platform(), local);
    }
    const std::int64_t each = settings.devices > 0 ? settings.devices : local;
    std::vector<std::int64_t> device_ids;  // Of all hosts.
    for (const auto& [host, devices] : by_host) {
      if (std::ssize(devices) < each)
        refuse("host {} has {} devices, and this one {}: give `accelerator.devices = {}`", host,
               devices.size(), local, devices.size());
      for (const Client::Device& device : std::span(devices).first(each)) {
        device_ids.push_back(device.id);
        if (host == client_.host()) devices_.push_back(device.handle);
      }
    }
    traits_ = traits_for(client_.platform(), static_cast<int>(device_ids.size()), settings.tries_cudnn);
    traits_.platform_version = client_.platform_version();
    traits_.hosts = static_cast<int>(by_host.size());
    traits_.host = static_cast<int>(std::distance(by_host.begin(), by_host.find(client_.host())));
    loader_ = std::make_shared<Loader>(client_, settings, device_ids);
  }

  ~DeviceBackend() override { finish_unread(); }

  DeviceBackend(const DeviceBackend&) = delete;
  DeviceBackend& operator=(const DeviceBackend&) = delete;

  const graph::BackendTraits& traits() const override { return traits_; }

  graph::BufferPtr upload(std::span<const Array> arrays) override {
    if (arrays.size() != 1 && arrays.size() != devices_.size()) {
      fail("cannot upload {} arrays to {} replicas", arrays.size(), devices_.size());
    }
    const Type type{arrays[0].dtype(), arrays[0].shape()};
    Shards shards;
    for (std::size_t replica = 0; replica < devices_.size(); ++replica) {
      const Array& array = arrays[replica % arrays.size()];
      if (Type{array.dtype(), array.shape()} != type) fail("the replicas' arrays differ in type or shape");
      shards.push_back(client_.upload(unmapped(array), devices_[replica]));
    }
    return std::make_unique<DeviceBuffer>(type, std::move(shards));
  }

  Array download(const graph::Buffer& buffer, int replica) override {
    return client_.download(dynamic_cast<const DeviceBuffer&>(buffer).shards()->at(replica).get(),
                            buffer.type());
  }

  std::unique_ptr<graph::Executable> compile(const graph::Program& program) override {
    const Module module = module_of(program);
    if (auto cached = from_cache(module)) return cached;
    return executable_from(module, loader_->compile(module));
  }

  std::unique_ptr<graph::Compilation> start_compile(const graph::Program& program) override {
    Module module = module_of(program);
    if (auto cached = from_cache(module)) return at_hand(std::move(cached));
    // A compile takes several cores at times, and gigabytes. A GPU's also times kernels on the device.
    const int most_at_once = client_.platform() == "cuda" ? 1 : std::clamp(usable_cores() / 4, 1, 4);
    return in_background(
        [&client = client_, loader = loader_, module = std::move(module), replicas = devices_.size()] {
          return std::make_unique<DeviceExecutable>(client, module, loader->compile(module), replicas);
        },
        most_at_once);
  }

  std::chrono::steady_clock::duration time_waited() const override { return client_.time_waited(); }

  std::optional<std::int64_t> free_memory() const override {
    if (client_.is_cpu()) return available_memory() / traits_.replicas;
    std::optional<std::int64_t> least;
    for (PJRT_Device* device : devices_) {
      if (const auto bytes = client_.free_memory(device)) least = std::min(*bytes, least.value_or(*bytes));
    }
    return least;
  }

 private:
  // Waits for runs whose errors concern nobody.
  void finish_unread() {
    try {
      client_.finish();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): nobody asked for that run's results
    }
  }

  // The first program that would call cuDNN waits for a trial of its kernel, which decides for all.
  Module module_of(const graph::Program& program) {
    Module module(program, traits_);
    if (!module.calls_cudnn()) return module;
    const std::scoped_lock lock(trial_mutex_);
    if (!trial_refusal_) {
      client_.finish();  // An earlier run's error must not count against the kernel.
      trial_refusal_ = try_cudnn_attention(*this, [this](const graph::Program& trial) {
        const Module own(trial, traits_);
        if (auto cached = from_cache(own)) return cached;
        return executable_from(own, {loader_->compile_as_it_is(own)});
      });
      if (!trial_refusal_->empty()) finish_unread();
    }
    return trial_refusal_->empty() ? module : module.without_cudnn(*trial_refusal_);
  }

  std::unique_ptr<graph::Executable> from_cache(const Module& module) const {
    Loaded loaded{loader_->from_cache(module), module.cudnn_refusal()};
    return loaded.executable ? executable_from(module, std::move(loaded)) : nullptr;
  }

  std::unique_ptr<graph::Executable> executable_from(const Module& module, Loaded loaded) const {
    return std::make_unique<DeviceExecutable>(client_, module, std::move(loaded), devices_.size());
  }

  Client& client_;
  std::vector<PJRT_Device*> devices_;  // of this host
  std::shared_ptr<const Loader> loader_;
  graph::BackendTraits traits_;
  std::mutex trial_mutex_;
  std::optional<std::string> trial_refusal_;  // Empty after a trial that cuDNN passed.
};

}  // namespace

std::unique_ptr<graph::Backend> make_backend(const BackendSettings& settings) {
  return std::make_unique<DeviceBackend>(settings);
}

}  // namespace levin::pjrt
