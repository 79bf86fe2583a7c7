#include "levin/check.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "cli/hardware_flags.hpp"
#include "cli/option_names.hpp"
#include "cli/terminal.hpp"
#include "levin/json.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  CheckOptions options{.report = "levin-check.json"};
  flags.add("--output", options.report, "the report, which holds nothing private")
      .placeholder("FILE")
      .writes();
  add_hardware_flags(flags, options.run.accelerator, options.run.precision, HardwareUse::training);
  flags.parse();

  options.on_result = [](const CheckResult& result) {
    print_err("{:<6} {}: {}\n", result.passed ? "ok" : "FAILED", result.name, result.detail);
  };
  const std::vector<CheckResult> results = check_device(options);
  const auto passed = std::ranges::count(results, true, &CheckResult::passed);
  if (flags.json()) {
    JsonValue checks = JsonValue::array();
    for (const CheckResult& result : results) {
      checks.push(JsonValue::object({{"name", result.name},
                                     {"passed", result.passed},
                                     {"detail", with_flags(result.detail)},
                                     {"seconds", result.seconds}}));
    }
    print_json(JsonValue::object(
        {{"passed", passed == std::ssize(results)}, {"output", options.report}, {"checks", checks}}));
  } else {
    print_out("{} of {} checks passed. To report on this device, attach {}.\n", passed, results.size(),
              printable(options.report.string()));
  }
  return passed == std::ssize(results) ? 0 : 1;
}

}  // namespace

Command check_command() {
  return {"check", "test the device that a run would use, and write a report", "levin check", run};
}

}  // namespace levin::cli
