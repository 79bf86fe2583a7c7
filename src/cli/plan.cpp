#include "levin/tasks/pretraining.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/hardware_flags.hpp"
#include "cli/option_names.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"
#include "cli/update_flags.hpp"
#include "levin/json.hpp"

namespace levin::cli {
namespace {

JsonValue to_json(const Plan& plan) {
  const MemoryPlan& memory = plan.memory;
  const bool compiled = plan.refusal.empty();
  return JsonValue::object(
      {{"accelerator", to_string(plan.run.accelerator)},
       {"platform", plan.run.platform},
       {"devices", plan.run.devices},
       {"precision", plan.run.precision},
       {"parameters", plan.parameters},
       {"trained_parameters", plan.trained_parameters},
       {"batch_size", plan.batch_size},
       {"accumulate", plan.parts},
       {"operations", plan.operations},
       {"memory", JsonValue::object({{"weights", memory.weights},
                                     {"optimizer", memory.optimizer},
                                     {"gradient_sums", memory.gradient_sums},
                                     {"batch", memory.batch},
                                     {"temporary", compiled ? JsonValue(memory.temporary) : JsonValue()},
                                     {"total", compiled ? JsonValue(memory.total()) : JsonValue()},
                                     {"available", plan.available}})},
       {"fits", plan.fits()},
       {"refusal", compiled ? JsonValue() : JsonValue(with_flags(plan.refusal))},
       {"largest_batch", plan.largest_batch},
       {"searched", plan.searched},
       {"compiled", programs_compiled()}});
}

void print_memory(const Plan& plan) {
  const auto row = [](std::string_view name, std::int64_t bytes) {
    print_out("  {:<14}{:>12.1f} MiB\n", name, static_cast<double>(bytes) / (1 << 20));
  };
  print_out("Memory on each device\n");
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
  print_out("Plan for {}, in precision {}\n", plan.run.description, plan.run.precision);
  print_out("{:.1f} million parameters, and {:.1f} GFLOP in the products of a step of {} sequences\n",
            static_cast<double>(plan.parameters) / 1e6, static_cast<double>(plan.operations) / 1e9,
            plan.batch_size);
  if (plan.trained_parameters != plan.parameters)
    print_out("{:.2f} million weights are trained\n", static_cast<double>(plan.trained_parameters) / 1e6);
  if (plan.parts > 1) print_out("A batch is computed in {} parts\n", plan.parts);
  print_out("\n");
  print_memory(plan);
  if (!plan.refusal.empty()) print_out("\n{}\n", with_flags(plan.refusal));
  if (!plan.available) return print_out("\nThe plugin does not say how much memory its devices have.\n");
  print_out("\n{}", plan.fits()
                        ? "It fits."
                        : "It does not fit: raise --accumulate, add --recompute, or lower --batch-size.");
  if (plan.searched) return print_out(" The largest batch that fits is {}.\n", *plan.largest_batch);
  if (plan.largest_batch) print_out(" About {} sequences would fit.", *plan.largest_batch);
  print_out(" --search compiles until it has found the largest batch.\n");
}

int run(Flags& flags) {
  const tasks::PretrainingStep usual;
  PlanOptions options{.update = {.clip_norm = 1}};
  std::string recipe = "modern";
  std::string size;
  std::optional<std::string> optimizer;
  std::int32_t vocabulary_size = usual.config.vocabulary_size;
  std::int64_t batch_size = usual.batch_size;
  int length = usual.examples.sequence_length;
  std::optional<double> dropout;
  bool no_nsp = false;
  flags.add("--model-size", size, "the model")
      .choices({"tiny", "mini", "small", "medium", "base", "large"})
      .required()
      .alias("--model_size");
  flags
      .add("--target", options.target,
           "compile for hardware that is not here, such as tpu:v5e:2x4 or gpu:h100:8")
      .shown_default("this machine")
      .placeholder("T");
  flags.add("--search", options.search, "find the largest batch by compiling, as on the CPU it always does");
  flags.add("--emit-stablehlo", options.stablehlo, "write the step's program").placeholder("FILE").writes();
  flags.section("The step, as in pretrain");
  flags.add("--recipe", recipe, "BERT with AdamW, or ModernBERT with Muon").choices({"classic", "modern"});
  flags.add("--batch-size", batch_size, "sequences for one step, over all devices and parts").at_least(1);
  flags.add("--seq-length", length, "tokens in each").at_least(1);
  flags.add("--vocab-size", vocabulary_size, "tokens in the vocabulary")
      .at_least(1)
      .alias("--vocabulary_size");
  flags.add("--optimizer", optimizer, "whose state takes memory")
      .shown_default("the recipe's")
      .choices({"adamw", "adam", "lamb", "muon", "sgd"});
  flags.add("--dropout", dropout, "(default: the recipe's)").at_least(0);
  flags.add("--no-nsp", no_nsp, "without next-sentence prediction");
  add_hardware_flags(flags, options.run.accelerator, options.run.precision, HardwareUse::training);
  add_update_flags(flags, options.update);
  flags.parse();

  tasks::PretrainingStep step = tasks::PretrainingStep::of_recipe(recipe, size, vocabulary_size);
  step.batch_size = batch_size;
  step.examples.sequence_length = length;
  step.config.max_positions = std::max(step.config.max_positions, length);
  if (optimizer) step.optimizer = *optimizer;
  if (dropout) step.config.dropout = step.config.attention_dropout = *dropout;
  if (no_nsp) step.examples.next_sentence = false;
  const Plan plan = tasks::plan_pretraining(step, options);
  warn_of_all(plan.run.warnings);
  if (flags.json()) {
    print_json(to_json(plan));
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
