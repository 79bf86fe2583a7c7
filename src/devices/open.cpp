#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <thread>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "cpu/backend.hpp"
#include "devices/devices.hpp"
#include "devices/plugins.hpp"
#include "devices/tpu.hpp"

namespace levin::devices {
namespace {

using Kind = AcceleratorKind;

// Ends the process unless the thread is stopped, which destroying it does, within the time.
std::jthread start_watchdog(const Choice& choice) {
  const auto limit = choice.accelerator.watchdog;
  if (limit.count() <= 0) return {};
  const bool is_tpu = choice.kind() == Kind::tpu;
  const std::string message =
      fmt::format("levin: {} did not answer within {} s. {}. `accelerator.watchdog` allows it longer{}\n",
                  is_tpu ? "the TPU" : choice.accelerator.plugin.string(), limit.count(),
                  is_tpu ? kSilentTpuAdvice : "Check the device and its driver", kCpuAdvice);
  return std::jthread([limit, message](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, limit, [] { return false; });
    if (stop.stop_requested()) return;
    std::cerr << message;
    std::_Exit(1);  // `exit` would wait for the loader's lock, which the hanging plugin may hold.
  });
}

pjrt::BackendSettings settings_for(const Choice& choice, const Partners& partners) {
  const Accelerator& accelerator = choice.accelerator;
  pjrt::BackendSettings settings{
      .plugin = accelerator.plugin,
      .compiler_flags = compiler_flags(accelerator.plugin, accelerator.deterministic),
      .devices = accelerator.devices,
      .cpu_devices = choice.hardware.count,
      .cpu_threads = accelerator.threads,
      .joins_hosts = partners.joins_hosts};
  const bool stands_in = choice.kind() == Kind::tpu || choice.kind() == Kind::gpu;
  if (!stands_in && accelerator.devices > 0) settings.cpu_devices = accelerator.devices;
  // By default the plugin takes three quarters of a GPU at once, however small the job, and never more.
  if (is_cuda_plugin(accelerator.plugin))
    settings.client_options = {{"preallocate", false}, {"memory_fraction", kGpuMemoryShare}};
  if (const workers::MpiGroup* group = partners.group) {
    settings.network = group->network();
    if (is_cuda_plugin(accelerator.plugin))
      settings.network_options = {{"node_id", std::int64_t{group->rank()}},
                                  {"num_nodes", std::int64_t{group->size()}}};
  }
  return settings;
}

void expect_own_devices(const Choice& choice, const workers::MpiGroup& group) {
  if (group.workers_on_host() == 1 || (choice.kind() != Kind::tpu && choice.kind() != Kind::gpu)) return;
  if (environment_variable(choice.kind() == Kind::tpu ? "TPU_VISIBLE_CHIPS" : "CUDA_VISIBLE_DEVICES")) return;
  refuse(
      "{} workers are on this host, and one process drives all its devices; start one worker for each host{}",
      group.workers_on_host(), kCpuAdvice);
}

std::unique_ptr<graph::Backend> start_plugin(const Choice& choice, const Partners& partners) {
  const std::jthread watchdog = start_watchdog(choice);
  try {
    return pjrt::make_backend(settings_for(choice, partners));
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    if (choice.kind() == Kind::tpu) fail("{}{}", explain_tpu_failure(error.what()), kCpuAdvice);
    if (choice.kind() != Kind::gpu) throw;
    fail(
        "the GPU did not start ({}). Check that nvidia-smi works, and that the plugin was installed with its "
        "[with-cuda] libraries{}",
        error.what(), kCpuAdvice);
  }
}

}  // namespace

OpenAccelerator::OpenAccelerator(Choice choice, Partners partners) : choice_(std::move(choice)) {
  if (choice_.kind() == Kind::cpu) {
    backend_ = cpu::make_backend(choice_.accelerator.threads, partners.group);
    return;
  }
  if (partners.group != nullptr) expect_own_devices(choice_, *partners.group);
  quieten_plugins(environment_);
  skip_metadata_without_tpu(environment_);  // Any plugin that is given by its path may be libtpu.
  if (choice_.kind() == Kind::tpu) describe_visible_chips(choice_.hardware.count, environment_);
  backend_ = start_plugin(choice_, partners);
  const graph::BackendTraits& traits = backend_->traits();
  if (partners.group != nullptr && traits.hosts != partners.group->size()) {
    refuse(
        "the {} plugin joined {} of the job's {} workers; give it one worker, with `accelerator.devices` for "
        "several "
        "devices{}",
        traits.platform, traits.hosts, partners.group->size(), kCpuAdvice);
  }
}

std::string OpenAccelerator::describe() const {
  const auto& traits = backend_->traits();
  const int threads = choice_.accelerator.threads;
  const std::string details =
      choice_.kind() == Kind::cpu
          ? fmt::format("{}, {} thread{}", choice_.hardware.model, threads, threads == 1 ? "" : "s")
          : fmt::format("{} x {}, platform {}", traits.local_replicas(),
                        choice_.kind() == Kind::xla_cpu ? "CPU" : choice_.hardware.model, traits.platform);
  return fmt::format("{} ({}) because {}", to_string(choice_.kind()), details, choice_.reason);
}

}  // namespace levin::devices
