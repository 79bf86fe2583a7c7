// Levin as a contender of compare.py. It prints its version, then trains one step, or as many as
// --steps says, for each line it reads.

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
    "[--recompute yes] [--recipe modern] [--steps N]";

struct Settings {
  levin::RunOptions run{.accelerator = {.kind = levin::AcceleratorKind::cpu, .devices = 1},
                        .precision = levin::precision_named("32")};
  levin::UpdateOptions update{.clip_norm = 1};
  bool is_modern = false;
  int steps = 1;
};

Settings settings_from(const std::vector<std::string>& arguments) {
  Settings settings;
  levin::RunOptions& run = settings.run;
  run.on_warning = [](const std::string& warning) { std::cerr << "warning: " << warning << '\n'; };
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
      settings.update.recompute = true;
    } else if (arguments[i] == "--recipe") {
      settings.is_modern = arguments[i + 1] == "modern";
    } else if (arguments[i] == "--steps") {
      settings.steps = std::stoi(arguments[i + 1]);
    } else {
      throw levin::InputError(kUsage);
    }
  }
  return settings;
}

void serve(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || arguments.size() % 2 == 0) throw levin::InputError(kUsage);
  const Settings settings = settings_from(arguments);
  const std::vector<levin::Example> batch =
      bench::random_batch(std::stoi(arguments[1]), std::stoi(arguments[2]), settings.is_modern);
  levin::Parameters parameters;
  const auto config_of =
      settings.is_modern ? levin::models::Config::modern_of_size : levin::models::Config::of_size;
  const levin::tasks::PretrainingModel model(parameters.root(), config_of(arguments[0], bench::kVocabulary));
  const levin::Optimizer optimizer =
      settings.is_modern ? levin::Optimizer(bench::kModernOptimizer) : levin::Optimizer(bench::kOptimizer);
  levin::TrainingStep step(model, optimizer, settings.run, settings.update);

  const std::string& hardware = step.info().description;
  std::cout << "Levin " << levin::version() << " on " << hardware.substr(0, hardware.find(" because")) << '\n'
            << std::flush;
  for (std::string request; std::getline(std::cin, request);) {
    for (int done = 0; done < settings.steps; ++done) step(batch);
    std::cout << step.metrics().at("loss") << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try { serve({argv + 1, argv + argc}); } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
