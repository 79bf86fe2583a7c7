#include "levin/bert/plan.hpp"

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/hardware_flags.hpp"
#include "cli/json.hpp"
#include "cli/reporting.hpp"

namespace levin::cli {
namespace {

Json to_json(const Plan& plan) {
  const MemoryPlan& memory = plan.memory;
  const bool compiled = plan.refusal.empty();
  return Json::object({{"accelerator", to_string(plan.run.accelerator)},
                       {"platform", plan.run.platform},
                       {"devices", plan.run.devices},
                       {"precision", plan.run.precision},
                       {"parameters", plan.parameters},
                       {"batch_size", plan.batch_size},
                       {"operations", plan.operations},
                       {"memory", Json::object({{"weights", memory.weights},
                                                {"optimizer", memory.optimizer},
                                                {"gradient_sums", memory.gradient_sums},
                                                {"batch", memory.batch},
                                                {"temporary", compiled ? Json(memory.temporary) : Json()},
                                                {"total", compiled ? Json(memory.total()) : Json()},
                                                {"available", plan.available}})},
                       {"fits", plan.fits()},
                       {"refusal", compiled ? Json() : Json(plan.refusal)},
                       {"largest_batch", plan.largest_batch},
                       {"searched", plan.searched}});
}

void print_memory(const Plan& plan) {
  const auto row = [](std::string_view name, std::int64_t bytes) {
    fmt::print("  {:<14}{:>12.1f} MiB\n", name, static_cast<double>(bytes) / (1 << 20));
  };
  fmt::print("Memory on each device\n");
  row("weights", plan.memory.weights);
  row("optimizer", plan.memory.optimizer);
  if (plan.memory.gradient_sums > 0) row("gradient sums", plan.memory.gradient_sums);
  row("batch", plan.memory.batch);
  if (plan.refusal.empty()) {
    row("temporary", plan.memory.temporary);
    row("total", plan.memory.total());
  }
  if (plan.available) row("available", *plan.available);
}

void print(const Plan& plan) {
  fmt::print("Plan for {}, in precision {}\n", plan.run.description, plan.run.precision);
  fmt::print("{:.1f} million parameters, and {:.1f} GFLOP in the products of a step of {} sequences\n\n",
             static_cast<double>(plan.parameters) / 1e6, static_cast<double>(plan.operations) / 1e9,
             plan.batch_size);
  print_memory(plan);
  if (!plan.refusal.empty()) fmt::print("\n{}\n", plan.refusal);
  if (!plan.available) return fmt::print("\nThe plugin does not say how much memory its devices have.\n");
  fmt::print("\n{}",
             plan.fits() ? "It fits." : "It does not fit: raise --accumulate, or lower --batch-size.");
  if (plan.searched) return fmt::print(" The largest batch that fits is {}.\n", *plan.largest_batch);
  if (plan.largest_batch) fmt::print(" About {} sequences would fit.", *plan.largest_batch);
  fmt::print(" --search compiles until it has found the largest batch.\n");
}

int run(Flags& flags) {
  bert::PretrainingStep step;
  PlanOptions options{.update = {.clip_norm = 1}};
  std::string size;
  std::int32_t vocabulary_size = step.config.vocabulary_size;
  std::optional<double> dropout;
  bool no_nsp = false;
  flags.add("--model-size", size, "the model")
      .choices({"tiny", "mini", "small", "medium", "base", "large"})
      .required()
      .alias("--model_size");
  flags
      .add("--target", options.target,
           "compile for hardware that is not here, such as tpu:v5e:2x4 or gpu:h100:8")
      .placeholder("T");
  flags.add("--search", options.search, "find the largest batch by compiling, as on the CPU it always does");
  flags.add("--emit-stablehlo", options.stablehlo, "write the step's program").placeholder("FILE");
  flags.section("The step, as in pretrain");
  flags.add("--batch-size", step.batch_size, "sequences for one step, over all devices and parts")
      .at_least(1);
  flags.add("--seq-length", step.examples.sequence_length, "tokens in each").at_least(1);
  flags.add("--accumulate", options.update.accumulate, "compute a batch in this many parts").at_least(1);
  flags.add("--vocab-size", vocabulary_size, "tokens in the vocabulary")
      .at_least(1)
      .alias("--vocabulary_size");
  flags.add("--optimizer", step.optimizer, "whose state takes memory")
      .choices({"adamw", "adam", "lamb", "sgd"});
  flags.add("--dropout", dropout, "(default: 0.1)").at_least(0);
  flags.add("--no-nsp", no_nsp, "without next-sentence prediction");
  add_hardware_flags(flags, options.run.accelerator, options.run.precision);
  flags.parse();

  step.config = bert::Config::of_size(size, vocabulary_size);
  if (dropout) step.config.dropout = step.config.attention_dropout = *dropout;
  step.examples.next_sentence = !no_nsp;
  const Plan plan = bert::plan_pretraining(step, options);
  print_warnings(plan.run.warnings);
  if (flags.json()) {
    to_json(plan).print();
  } else {
    print(plan);
  }
  return 0;
}

}  // namespace

Command plan_command() {
  return {"plan", "compile a pretraining step, and show what it takes and whether it fits",
          "levin plan --model-size base --batch-size 256 --target tpu:v5e:2x4", run};
}

}  // namespace levin::cli
