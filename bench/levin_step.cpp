// Levin as a contender of compare.py. It prints its version, then trains one step for each line it reads.

#include <hwy/targets.h>

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "levin/error.hpp"
#include "levin/run.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "levin/version.hpp"
#include "workload.hpp"

namespace {

constexpr const char* kUsage =
    "usage: levin_step SIZE ROWS LENGTH [--accelerator NAME] [--threads N] [--precision NAME] [--isa avx2] "
    "[--recompute yes]";

levin::RunOptions run_options_from(const std::vector<std::string>& arguments, levin::UpdateOptions& update) {
  levin::RunOptions run{.accelerator = {.kind = levin::AcceleratorKind::cpu, .devices = 1},
                        .precision = levin::precision_named("32")};
  for (std::size_t i = 3; i < arguments.size(); i += 2) {
    if (arguments[i] == "--accelerator") {
      run.accelerator.kind = levin::parse_accelerator_kind(arguments[i + 1]);
    } else if (arguments[i] == "--threads") {
      run.accelerator.threads = std::stoi(arguments[i + 1]);
    } else if (arguments[i] == "--precision") {
      run.precision = levin::precision_named(arguments[i + 1]);
    } else if (arguments[i] == "--isa" && arguments[i + 1] == "avx2") {
      hwy::DisableTargets(HWY_AVX2 - 1);  // better targets have lower bits
    } else if (arguments[i] == "--recompute") {
      update.recompute = true;
    } else {
      throw levin::InputError(kUsage);
    }
  }
  return run;
}

void serve(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || arguments.size() % 2 == 0) throw levin::InputError(kUsage);
  const std::vector<levin::Example> batch =
      bench::random_batch(std::stoi(arguments[1]), std::stoi(arguments[2]));
  levin::Parameters parameters;
  const levin::tasks::PretrainingModel model(
      parameters.root(), levin::models::Config::of_size(arguments[0], bench::kVocabulary));
  levin::UpdateOptions update{.clip_norm = 1};
  const levin::RunOptions run = run_options_from(arguments, update);
  levin::TrainingStep step(model, bench::kOptimizer, run, update);

  const std::string& hardware = step.info().description;
  std::cout << "Levin " << levin::version() << " on " << hardware.substr(0, hardware.find(" because")) << '\n'
            << std::flush;
  for (std::string request; std::getline(std::cin, request);) {
    step(batch);
    std::cout << step.metrics().at("loss") << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try { serve({argv + 1, argv + argc}); } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
