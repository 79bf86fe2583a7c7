#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace levin {

enum class AcceleratorKind : std::uint8_t {
  automatic,  ///< What `LEVIN_ACCELERATOR` names, or else a TPU, else a GPU, else the CPU.
  cpu,        ///< The native back end, which loads no plugin.
  gpu,
  tpu,
  xla_cpu,  ///< XLA's CPU plugin: the path that TPUs and GPUs take, on any machine.
  plugin,   ///< Whatever devices `Accelerator::plugin` drives.
};

/// "auto", "cpu", "gpu", "tpu", "xla-cpu" or "plugin".
std::string_view to_string(AcceleratorKind kind);
AcceleratorKind parse_accelerator_kind(std::string_view name);

/// How several devices or workers share a step.
enum class Strategy : std::uint8_t {
  replicated,     ///< Each holds all weights and takes a share of the batch. The step sums their gradients.
  sharded,        ///< The same, but each keeps and updates only its own part of the optimizer's state.
  fully_sharded,  ///< It also keeps only its part of the weights and gradients, and gathers each layer's in
                  ///< turn.
};

std::string_view to_string(Strategy strategy);
Strategy parse_strategy(std::string_view name);

/// Where to compute. The defaults take the best that the machine has, and all of it.
struct Accelerator {
  AcceleratorKind kind = AcceleratorKind::automatic;

  /// A PJRT plugin. It stands in for that of `gpu`, `tpu` or `xla_cpu`, and with `automatic` it is used
  /// whatever it drives.
  std::filesystem::path plugin;

  /// 0 takes all local devices. The CPU is one device, which `xla_cpu` can divide into several.
  int devices = 0;
  Strategy strategy = Strategy::replicated;

  /// Threads that compute on the CPU. 0 takes all usable cores.
  int threads = 0;

  /// Makes a GPU repeat a run bit for bit, at some cost in speed. The CPU and TPUs always do.
  bool deterministic = false;

  /// If above zero, a plugin that takes longer than this to start ends the process, with a message on
  /// standard error and status 1. Nothing less can end a call that hangs in a vendor's library.
  std::chrono::seconds watchdog{0};

  /// Where a plugin's compiled programs are kept for later runs. Empty is levin/compiled in the user's cache.
  std::filesystem::path compile_cache;

  /// Beyond this size, the programs that were longest unused go. 0 neither keeps nor reads any.
  double compile_cache_gibibytes = 10;

  /// Whether a GPU's memory is taken in one piece at the start, or as it is needed. Unless set, only a run
  /// that trains takes it at the start. The first run of a process decides for all that follow.
  std::optional<bool> preallocate;
};

/// How many programs this process has had a plugin compile. Those from the cache do not count.
std::int64_t programs_compiled();

/// Whether a plugin is compiling, perhaps for a run that has ended. Nothing can end that, so the thread that
/// made the run waits for it when it ends, in `exit` too. `_Exit` does not.
bool is_compiling();

/// The devices of one kind that a machine has.
struct FoundDevices {
  AcceleratorKind kind = AcceleratorKind::cpu;
  std::string model;  ///< Such as "v5e". Of the CPU, the instruction set that the kernels use.
  int count = 0;      ///< Chips, less those that `TPU_VISIBLE_CHIPS` or `CUDA_VISIBLE_DEVICES` hides.
  bool computes_in_bf16 = false;
  std::filesystem::path plugin;  ///< Empty if none is needed, or none is installed.
};

/// What a machine has, and what a run would do with it.
struct DeviceSurvey {
  std::vector<FoundDevices> found;
  AcceleratorKind selected = AcceleratorKind::cpu;  ///< Never `automatic`.
  std::string reason;
  std::vector<std::string> warnings;
  std::string problem;  ///< Why a run could not start, with the remedy. Empty if it could.
};

/// Reads files and variables alone: it loads no plugin, opens no device and uses no network. So it is safe
/// beside a running job.
DeviceSurvey survey_devices(const Accelerator& accelerator = {});

}  // namespace levin

#pragma GCC visibility pop
