#include "cli/hardware_flags.hpp"

namespace levin::cli {

void add_hardware_flags(Flags& flags, Accelerator& accelerator, std::shared_ptr<Precision>& precision,
                        HardwareUse use) {
  std::vector<std::string> precisions{"auto", "32", "bf16-mixed", "bf16-true", "16-mixed"};
  if (use == HardwareUse::inference) precisions.emplace_back("int8");
  accelerator.watchdog = std::chrono::minutes(5);
  flags.section("Hardware");
  flags
      .add_custom(
          "--accelerator", [&](const std::string& name) { accelerator.kind = parse_accelerator_kind(name); },
          "auto takes a TPU, else a GPU, else the CPU")
      .shown_default("LEVIN_ACCELERATOR, or auto")
      .choices({"auto", "cpu", "gpu", "tpu", "xla-cpu"})
      .member("accelerator.kind");
  flags.add("--pjrt-plugin", accelerator.plugin, "run on this PJRT plugin")
      .shown_default("the one that is found")
      .placeholder("FILE")
      .member("accelerator.plugin");
  flags.add("--devices", accelerator.devices, "devices to use (default: all)").at_least(1);
  flags.add_choice("--strategy", accelerator.strategy,
                   {{"replicated", Strategy::replicated},
                    {"sharded", Strategy::sharded},
                    {"fully-sharded", Strategy::fully_sharded}},
                   "what devices and workers divide: the batch; the optimizer's state too; the weights too");
  flags.add("--threads", accelerator.threads, "CPU threads (default: all usable cores)").at_least(1);
  flags
      .add_custom(
          "--precision", [&](const std::string& name) { precision = precision_named(name); },
          "auto takes bf16-mixed where the hardware computes in bf16")
      .shown_default("auto")
      .choices(precisions);
  flags.add("--deterministic", accelerator.deterministic, "make a GPU repeat a run bit for bit");
  flags.add("--compile-cache", accelerator.compile_cache, "where a plugin's compiled programs are kept")
      .shown_default("~/.cache/levin/compiled")
      .placeholder("DIR");
  flags.add("--compile-cache-size", accelerator.compile_cache_gibibytes, "its limit in GiB; 0 uses no cache")
      .at_least(0)
      .member("accelerator.compile_cache_gibibytes");
  flags
      .add_custom(
          "--device-timeout",
          [&](const std::string& text) {
            Seconds time{};
            read_value(text, time);
            accelerator.watchdog = std::chrono::ceil<std::chrono::seconds>(time);
          },
          "give up on a device that takes longer to start (default: 5m; 0s waits for ever)")
      .placeholder("TIME")
      .member("accelerator.watchdog");
}

}  // namespace levin::cli
