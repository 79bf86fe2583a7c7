// Trains BERT-small on local workers of one thread each, and prints the seconds of a step.

#include <exception>
#include <iostream>
#include <string>

#include "levin/error.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "levin/trainer.hpp"
#include "workload.hpp"

int main(int argc, char** argv) try {
  if (argc != 5) throw levin::InputError("usage: levin_scaling WORKERS ROWS STEPS STRATEGY");
  const levin::Workers workers(argc, argv, std::stoi(argv[1]));
  const levin::ExampleList batch(bench::random_batch(std::stoi(argv[2]), 128));
  levin::Parameters parameters;
  const levin::tasks::PretrainingModel model(parameters.root(),
                                             levin::models::Config::of_size("small", bench::kVocabulary));
  const levin::Trainer trainer({.max_steps = 1 + std::stoi(argv[3]),
                                .batch_size = batch.size(),
                                .update = {.clip_norm = 1},
                                .accelerator = {.kind = levin::AcceleratorKind::cpu,
                                                .strategy = levin::parse_strategy(argv[4]),
                                                .threads = 1},
                                .workers = &workers,
                                .precision = levin::precision_named("32")});
  const levin::Result result = trainer.fit(model, bench::kOptimizer, batch);
  if (workers.rank() == 0) std::cout << result.speed.step_seconds << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
