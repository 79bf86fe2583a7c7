#include "core/environment.hpp"
#include "core/fail.hpp"
#include "cpu/backend.hpp"
#include "devices/cuda.hpp"
#include "devices/devices.hpp"
#include "devices/listing.hpp"
#include "devices/plugins.hpp"
#include "devices/sharing.hpp"
#include "devices/tpu.hpp"
#include "devices/watchdog.hpp"

namespace levin::devices {
namespace {

using Kind = AcceleratorKind;

// Before libtpu has started, only Kubernetes and some launchers tell who the hosts are.
Pod pod_by_variables(const Partners& partners) {
  const auto own = parse_index(environment_variable("TPU_WORKER_ID").value_or(""));
  if (!own) return {};
  return {partners.folder, split_list(environment_variable("TPU_WORKER_HOSTNAMES").value_or(""), ','), *own};
}

std::jthread watch_start(const Choice& choice, const Partners& partners) {
  const auto limit = choice.accelerator.watchdog;
  if (limit.count() <= 0) return {};
  const bool is_tpu = choice.kind() == Kind::tpu;
  return start_watchdog(
      [=, who = is_tpu ? "the TPU" : choice.accelerator.plugin.string(),
       pod = is_tpu ? pod_by_variables(partners) : Pod(),
       began = std::chrono::steady_clock::now()](const std::stop_token& stop) -> std::string {
        if (std::chrono::steady_clock::now() - began < limit) return {};
        const std::string missing = pod.call_roll(limit, stop);
        const std::string advice = !missing.empty()
                                       ? "It waited for " + missing + ": start the command on every host"
                                   : is_tpu ? std::string(kSilentTpuAdvice)
                                            : "Check the device and its driver";
        return fmt::format("{} did not answer within {} s. {}. `accelerator.watchdog` allows it longer{}",
                           who, limit.count(), advice, kCpuAdvice);
      });
}

pjrt::BackendSettings settings_for(const Choice& choice, const Partners& partners) {
  const Accelerator& accelerator = choice.accelerator;
  pjrt::BackendSettings settings{
      .plugin = accelerator.plugin,
      .compiler_flags = compiler_flags(accelerator.plugin, accelerator.deterministic),
      .tries_cudnn = tries_cudnn(accelerator.plugin),
      .cache = open_compile_cache(accelerator),
      .devices = accelerator.devices,
      .cpu_devices = choice.hardware.count,
      .cpu_threads = accelerator.threads,
      .joins_hosts = partners.joins_hosts};
  const bool stands_in = choice.kind() == Kind::tpu || choice.kind() == Kind::gpu;
  if (!stands_in && accelerator.devices > 0) settings.cpu_devices = accelerator.devices;
  const bool is_cuda = is_cuda_plugin(accelerator.plugin);
  if (is_cuda) {
    settings.client_options = gpu_memory_options(accelerator.preallocate.value_or(true));
    const CudaVersions versions = load_cuda_libraries(accelerator.plugin);
    const int gpus = accelerator.devices > 0 ? accelerator.devices : choice.hardware.count;
    if (const std::string problem = cuda_problem(versions, gpus); !problem.empty())
      fail("{}{}", problem, kCpuAdvice);
    settings.surroundings = describe_cuda(accelerator.plugin, versions);
  }
  workers::MpiGroup* group = partners.group;
  if (group == nullptr) return settings;

  settings.network = group->network();
  const auto share = stands_in || is_cuda ? own_share(is_cuda ? Kind::gpu : choice.kind(), *group)
                                          : std::vector<std::int64_t>();
  if (!is_cuda) return settings;
  settings.network_options = {{"node_id", std::int64_t{group->rank()}},
                              {"num_nodes", std::int64_t{group->size()}}};
  if (!share.empty()) settings.network_options["visible_devices"] = share;
  // Else each compile waits for the same one on all workers, and some may have it in their cache.
  settings.compiler_flags["xla_gpu_shard_autotuning"] = false;
  // But workers that time kernels each get another program, whose collectives may come in another order.
  // Untimed, cuBLAS's own choice is the better one.
  settings.compiler_flags["xla_gpu_autotune_level"] = std::int64_t{0};
  settings.compiler_flags["xla_gpu_enable_triton_gemm"] = false;
  return settings;
}

std::unique_ptr<graph::Backend> start_plugin(const Choice& choice, const Partners& partners) {
  const pjrt::BackendSettings settings = settings_for(choice, partners);
  const std::jthread watchdog = watch_start(choice, partners);
  try {
    return pjrt::make_backend(settings);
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

OpenAccelerator::OpenAccelerator(Choice choice, const Partners& partners) : choice_(std::move(choice)) {
  if (choice_.kind() == Kind::cpu) {
    backend_ = cpu::make_backend(choice_.accelerator.threads, partners.group);
    return;
  }
  quieten_plugins(environment_);
  skip_metadata_without_tpu(environment_);  // Any plugin that is given by its path may be libtpu.
  if (choice_.kind() == Kind::tpu) describe_visible_chips(choice_.hardware.count, environment_);
  const bool may_be_libtpu = choice_.kind() == Kind::tpu || choice_.kind() == Kind::plugin;
  if (may_be_libtpu) add_libtpu_flags(choice_.accelerator.plugin, environment_);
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
