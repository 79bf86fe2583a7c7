#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/hardware_flags.hpp"
#include "cli/option_names.hpp"
#include "cli/terminal.hpp"
#include "levin/accelerator.hpp"
#include "levin/json.hpp"

namespace levin::cli {
namespace {

JsonValue to_json(const DeviceSurvey& survey) {
  JsonValue found = JsonValue::array();
  for (const FoundDevices& devices : survey.found) {
    found.push(
        JsonValue::object({{"kind", to_string(devices.kind)},
                           {"model", devices.model},
                           {"count", devices.count},
                           {"bf16", devices.computes_in_bf16},
                           {"plugin", devices.plugin.empty() ? JsonValue() : JsonValue(devices.plugin)}}));
  }
  return JsonValue::object(
      {{"selected", to_string(survey.selected)},
       {"reason", survey.reason},
       {"problem", survey.problem.empty() ? JsonValue() : JsonValue(with_flags(survey.problem))},
       {"found", found}});
}

void print(const DeviceSurvey& survey) {
  for (const FoundDevices& devices : survey.found) {
    print_out("{}  {} x {}{}", to_string(devices.kind), devices.count, devices.model,
              devices.computes_in_bf16 ? ", computes in bf16" : "");
    if (devices.kind != AcceleratorKind::cpu) {
      print_out(", plugin {}", devices.plugin.empty() ? "not installed" : devices.plugin.string());
    }
    print_out("\n");
  }
  print_out("\nA run would use {} because {}.\n", to_string(survey.selected), survey.reason);
  if (!survey.problem.empty()) print_out("It would fail: {}.\n", with_flags(survey.problem));
  for (const std::string& warning : with_flags(survey.warnings)) print_out("Warning: {}.\n", warning);
}

int run(Flags& flags) {
  Accelerator accelerator;
  std::shared_ptr<Precision> precision;
  add_hardware_flags(flags, accelerator, precision, HardwareUse::inference);
  flags.parse();

  const DeviceSurvey survey = survey_devices(accelerator);
  if (flags.json()) {
    warn_of_all(survey.warnings);
    print_json(to_json(survey));
  } else {
    print(survey);
  }
  return 0;
}

}  // namespace

Command devices_command() { return {"devices", "show what a run would use, and why", "levin devices", run}; }

}  // namespace levin::cli
