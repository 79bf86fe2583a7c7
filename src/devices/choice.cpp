#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "cpu/backend.hpp"
#include "devices/devices.hpp"
#include "devices/hardware.hpp"
#include "devices/plugins.hpp"
#include "devices/tpu.hpp"

namespace levin {
namespace devices {
namespace {

using Kind = AcceleratorKind;

// More than any one host has. On the CPU each takes threads, and XLA aborts when it cannot start one.
constexpr int kMostDevices = 256;

struct Machine {
  Hardware tpus = find_tpus(system_root());
  Hardware gpus = find_gpus(system_root());
  FoundDevices cpu{.kind = Kind::cpu,
                   .model = cpu::instruction_set(),
                   .count = 1,
                   .computes_in_bf16 = cpu::computes_in_bf16()};
};

struct Decision {
  Choice choice;
  std::string problem;
  /// Whether the problem is a wrong request, and not the state of the machine.
  bool is_callers = false;
};

Machine discover() {
  Machine machine;
  machine.tpus.visible.plugin = find_plugin(Kind::tpu);
  if (machine.gpus.installed > 0) machine.gpus.visible.plugin = find_plugin(Kind::gpu);
  return machine;
}

std::string plugin_problem(const FoundDevices& hardware) {
  if (std::string missing = pjrt::missing_support(); !missing.empty()) return missing;
  if (hardware.plugin.empty()) return missing_plugin(hardware.kind);
  if (may_read(hardware.plugin)) return {};
  return fmt::format(
      "the plugin {} does not exist or cannot be read. Correct {}", hardware.plugin.string(),
      hardware.kind == Kind::tpu ? "TPU_LIBRARY_PATH or `accelerator.plugin`" : "`accelerator.plugin`");
}

std::string why_absent(const Hardware& hardware) {
  const bool is_tpu = hardware.visible.kind == Kind::tpu;
  if (hardware.installed > 0)
    return is_tpu ? "TPU_VISIBLE_CHIPS hides the TPU" : "CUDA_VISIBLE_DEVICES hides the GPU";
  if (!is_tpu) return "this machine has no GPU";
  return hardware.visible.plugin.empty() ? "this machine has no TPU"
                                         : "this machine has no TPU (only its library is installed)";
}

// A TPU is taken even if it is unusable, since it was rented to be used. A GPU may be just a laptop's screen.
void take_best(const Machine& machine, Choice& choice) {
  const auto take = [&](Kind kind, std::string reason) {
    choice.accelerator.kind = kind;
    choice.reason = std::move(reason);
  };
  const auto& [tpus, gpus, cpu] = machine;
  if (!choice.accelerator.plugin.empty()) return take(Kind::plugin, "a plugin was given");
  if (tpus.visible.count > 0) return take(Kind::tpu, "this machine has a TPU");
  const bool no_sign_of_tpu = tpus.installed == 0 && tpus.visible.plugin.empty();
  if (gpus.installed == 0) {
    return take(Kind::cpu, no_sign_of_tpu ? "this machine has no TPU or GPU"
                                          : why_absent(tpus) + " and there is no GPU");
  }
  if (gpus.visible.count == 0) return take(Kind::cpu, why_absent(tpus) + " and " + why_absent(gpus));
  for (const std::string& problem : {gpus.problem, plugin_problem(gpus.visible)}) {
    if (!problem.empty()) choice.warnings.push_back(gpus.visible.model + " is left unused: " + problem);
  }
  if (choice.warnings.empty()) return take(Kind::gpu, why_absent(tpus) + " and there is a GPU");
  take(Kind::cpu, why_absent(tpus) + " and the GPU cannot be used");
}

void resolve_kind(const Machine& machine, Choice& choice) {
  Kind& kind = choice.accelerator.kind;
  choice.reason = "it was asked for";
  if (kind != Kind::automatic) return;
  if (const auto name = environment_variable("LEVIN_ACCELERATOR"); name && !name->empty()) {
    try {
      kind = parse_accelerator_kind(*name);
    } catch (const InputError& error) {
      refuse("LEVIN_ACCELERATOR: {}", error.what());
    }
    choice.reason = "LEVIN_ACCELERATOR asks for it";
  }
  if (kind == Kind::automatic) take_best(machine, choice);
}

FoundDevices hardware_for(const Machine& machine, const Accelerator& accelerator) {
  FoundDevices hardware = machine.cpu;
  switch (accelerator.kind) {
    case Kind::tpu: hardware = machine.tpus.visible; break;
    case Kind::gpu: hardware = machine.gpus.visible; break;
    case Kind::plugin: hardware = {.model = accelerator.plugin.filename().string(), .count = 1}; break;
    case Kind::xla_cpu: hardware.plugin = find_plugin(Kind::xla_cpu); break;
    default: return hardware;
  }
  hardware.kind = accelerator.kind;
  if (!accelerator.plugin.empty()) hardware.plugin = accelerator.plugin;
  return hardware;
}

std::string request_problem(const Machine& machine, const Choice& choice) {
  const Accelerator& asked = choice.accelerator;
  if (asked.kind == Kind::cpu && asked.devices > 1) {
    return fmt::format(
        "{} devices were asked for, but the CPU is one. `accelerator.threads` sets how many cores it uses",
        asked.devices);
  }
  if (asked.kind == Kind::plugin && asked.plugin.empty())
    return "no plugin was named: give `accelerator.plugin`";
  if (asked.kind != Kind::cpu && !asked.plugin.empty() && !may_read(asked.plugin)) {
    return plugin_problem(choice.hardware);
  }
  if (choice.hardware.count == 0) {
    return fmt::format("cannot use {}: {}. `levin devices` shows what there is", to_string(asked.kind),
                       why_absent(asked.kind == Kind::tpu ? machine.tpus : machine.gpus));
  }
  return asked.kind == Kind::tpu ? machine.tpus.problem : "";
}

std::string machine_problem(const Machine& machine, const Choice& choice) {
  if (choice.kind() == Kind::cpu) return {};
  std::string problem = plugin_problem(choice.hardware);
  if (problem.empty() && choice.kind() == Kind::gpu) problem = machine.gpus.problem;
  if (problem.empty() && choice.kind() == Kind::tpu) problem = tpu_access_problem();
  return problem.empty() ? problem : problem + std::string(kCpuAdvice);
}

Decision decide(const Machine& machine, const Accelerator& asked) {
  if (asked.threads < 0) refuse("cannot use {} threads: give at least 1, or 0 for all cores", asked.threads);
  if (asked.threads > kMaxThreads)
    refuse("cannot use {} threads: `accelerator.threads` is at most {}", asked.threads, kMaxThreads);
  if (asked.devices < 0 || asked.devices > kMostDevices) {
    refuse("cannot use {} devices: give 1 to {}, or 0 for all", asked.devices, kMostDevices);
  }
  Decision decision{.choice = {.accelerator = asked}};
  Choice& choice = decision.choice;
  resolve_kind(machine, choice);
  choice.hardware = hardware_for(machine, choice.accelerator);
  if (choice.kind() == Kind::cpu && !asked.plugin.empty()) {
    choice.warnings.push_back(asked.plugin.string() + " is left unused, since the CPU was asked for");
  }
  decision.problem = request_problem(machine, choice);
  decision.is_callers = !decision.problem.empty();
  if (!decision.is_callers) decision.problem = machine_problem(machine, choice);
  choice.accelerator.plugin = choice.hardware.plugin;
  if (asked.threads == 0) choice.accelerator.threads = usable_cores();
  return decision;
}

}  // namespace

Choice choose(const Accelerator& accelerator) {
  Decision decision = decide(discover(), accelerator);
  if (decision.is_callers) throw InputError(decision.problem);
  if (!decision.problem.empty()) throw Error(decision.problem);
  return std::move(decision.choice);
}

}  // namespace devices

DeviceSurvey survey_devices(const Accelerator& accelerator) {
  const devices::Machine machine = devices::discover();
  const devices::Decision decision = devices::decide(machine, accelerator);
  DeviceSurvey survey{.selected = decision.choice.kind(),
                      .reason = decision.choice.reason,
                      .warnings = decision.choice.warnings,
                      .problem = decision.problem};
  for (const auto* hardware : {&machine.tpus, &machine.gpus}) {
    if (hardware->installed > 0) survey.found.push_back(hardware->visible);
  }
  survey.found.push_back(machine.cpu);
  return survey;
}

}  // namespace levin
