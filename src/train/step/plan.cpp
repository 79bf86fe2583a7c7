#include "levin/plan.hpp"

#include <algorithm>
#include <functional>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/numbers.hpp"
#include "devices/target.hpp"
#include "pjrt/stablehlo.hpp"
#include "train/step/program_cache.hpp"
#include "train/step/raw_numbers.hpp"
#include "train/step/run_resources.hpp"

namespace levin {
namespace {

constexpr std::int64_t kLargestBatch = 1 << 17;

// This machine or a target, as far as a plan can tell them apart.
struct Site {
  RunInfo info;
  bool computes_in_bf16 = true;
  graph::BackendTraits traits;
  std::optional<std::int64_t> memory;
  std::function<graph::MemoryUse(const graph::Program&)> measure;
};

Site this_machine(const Accelerator& accelerator) {
  const auto open = std::make_shared<devices::OpenAccelerator>(devices::choose(accelerator));
  const devices::Choice& choice = open->choice();
  return {.info = {.accelerator = choice.kind(),
                   .threads = choice.accelerator.threads,
                   .description = open->describe(),
                   .warnings = choice.warnings},
          .computes_in_bf16 = choice.computes_in_bf16(),
          .traits = open->backend().traits(),
          .memory = open->backend().free_memory(),
          .measure = [open](const graph::Program& program) {
            return open->backend().compile(program)->memory();
          }};
}

Site elsewhere(const std::string& name, const Accelerator& accelerator) {
  if (accelerator.devices != 0)
    refuse("a target says how many devices it has: leave out `accelerator.devices`");
  const devices::Target target = devices::parse_target(name);
  const auto compiler = std::make_shared<devices::TargetCompiler>(target, accelerator);
  const graph::BackendTraits& traits = (*compiler)->traits();
  return {.info = {.accelerator = target.kind,
                   .description =
                       fmt::format("{} ({} x {}, compiled only)", name, traits.replicas, traits.platform)},
          .traits = traits,
          .memory = target.memory,
          .measure = [compiler](const graph::Program& program) { return (*compiler)->measure(program); }};
}

class Planner {
 public:
  Planner(Site site, const Model& model, train::StepSettings settings, const Example& example)
      : site_(std::move(site)), model_(model), settings_(std::move(settings)), example_(example) {}

  /// Settles `accumulate`, if that is to be found.
  void choose_parts(std::int64_t batch_size) {
    int& parts = settings_.update.accumulate;
    if (parts != UpdateOptions::kFewestParts) return;
    parts = train::fewest_that_fit(
        1, static_cast<int>(divide_up(batch_size, site_.traits.replicas)), [&](int tried) {
          parts = tried;
          const Plan plan = compile(batch_size);
          return plan.fits() &&
                 (!plan.available || plan.memory.total() <= train::usable_share(*plan.available));
        });
  }

  /// The step in rows, as a plugin gets it. The CPU's one long row would count attention between examples.
  train::StepPlan in_rows(std::int64_t batch_size) const { return step(traits_in_rows(), batch_size); }

  graph::BackendTraits traits_in_rows() const {
    if (!site_.traits.prefers_tight_shapes) return site_.traits;
    return {.platform = site_.traits.platform, .replicas = site_.traits.replicas};
  }

  Plan compile(std::int64_t batch_size) const {
    const train::StepPlan planned = step(site_.traits, batch_size);
    Plan plan{.run = site_.info,
              .parameters = planned.parameter_count,
              .batch_size = batch_size,
              .memory = {.weights = planned.weight_bytes,
                         .optimizer = planned.optimizer_bytes,
                         .gradient_sums = planned.gradient_sum_bytes,
                         .batch = planned.batch_bytes},
              .available = site_.memory,
              .trained_parameters = planned.trained_count,
              .parts = planned.parts};
    const std::int64_t kept = plan.memory.total();
    try {
      for (const auto& program : planned.programs) {
        const graph::MemoryUse use = site_.measure(program);
        const std::int64_t padding = std::max<std::int64_t>(0, use.inputs - kept);
        plan.memory.temporary = std::max(plan.memory.temporary, use.temporary + use.outputs + padding);
      }
    } catch (const pjrt::OutOfMemory& error) {
      plan.refusal = error.what();
    }
    return plan;
  }

  /// As if all temporary memory grew with the batch.
  std::optional<std::int64_t> estimate_largest(const Plan& plan) const {
    if (!plan.refusal.empty() || !plan.available) return std::nullopt;
    const std::int64_t growing = plan.memory.batch + plan.memory.temporary;
    const double room = static_cast<double>(*plan.available - plan.memory.total() + growing);
    const double size = std::clamp<double>(plan.batch_size * room / growing, 0, kLargestBatch);
    return std::max(static_cast<std::int64_t>(size) / unit() * unit(), plan.fits() ? plan.batch_size : 0);
  }

  std::int64_t search_largest(Plan last) const {
    // In units that give each device one example in each part.
    std::int64_t fitting = 0;
    std::int64_t failing = kLargestBatch / unit() + 1;
    bool bounded = false;
    while (true) {
      (last.fits() ? fitting : failing) = (last.batch_size + unit() - 1) / unit();
      bounded = bounded || !last.fits();
      if (failing - fitting <= std::max<std::int64_t>(1, fitting / 32)) return fitting * unit();
      const std::int64_t hoped = estimate_largest(last).value_or(0) / unit();
      const std::int64_t next =
          bounded ? (fitting + failing) / 2 : std::max(hoped, fitting + fitting / 4 + 1);
      last = compile(std::min(next, failing - 1) * unit());
    }
  }

 private:
  std::int64_t unit() const { return std::int64_t{site_.traits.replicas} * settings_.update.accumulate; }

  train::StepPlan step(const graph::BackendTraits& traits, std::int64_t batch_size) const {
    return train::plan_step(traits, model_, settings_, std::vector<Example>(batch_size, example_));
  }

  Site site_;
  const Model& model_;
  train::StepSettings settings_;
  const Example& example_;
};

void write_stablehlo(const std::filesystem::path& file, const train::StepPlan& step,
                     const graph::BackendTraits& traits) {
  std::string text;
  for (const auto& program : step.programs) {
    text += (text.empty() ? "" : "// -----\n") + pjrt::to_stablehlo(program, traits);  // MLIR's separator
  }
  write_file(file, text);
}

}  // namespace

Plan plan_training(const Model& model, const Optimizer& optimizer, const Example& largest,
                   std::int64_t batch_size, const PlanOptions& options) {
  if (batch_size < 1 || batch_size > kLargestBatch) {
    refuse("cannot plan a batch of {} examples: give 1 to {}", batch_size, kLargestBatch);
  }
  train::check_settings(options.update);
  const Accelerator& accelerator = options.run.accelerator;
  Site site = options.target.empty() ? this_machine(accelerator) : elsewhere(options.target, accelerator);
  const auto chosen =
      train::choose_precision(options.run.precision, site.info.accelerator, site.computes_in_bf16);
  const bool must_be_exact =
      chosen.rounds_unasked &&
      !train::multiplied_field(model, train::Purpose::train, std::vector(batch_size, largest)).empty();
  const auto precision = must_be_exact ? precision_named("32") : chosen.precision;
  train::expect_trains(precision.get());
  site.info.precision = precision->name();
  site.info.platform = site.traits.platform;
  const int replicas = site.info.devices = site.traits.replicas;
  Planner planner(std::move(site), model,
                  {.types = precision->types(),
                   .optimizer = optimizer,
                   .update = options.update,
                   .strategy = accelerator.strategy},
                  largest);

  planner.choose_parts(batch_size);
  const train::StepPlan step = planner.in_rows(batch_size);
  if (!options.stablehlo.empty()) write_stablehlo(options.stablehlo, step, planner.traits_in_rows());
  Plan plan = planner.compile(batch_size);
  for (const auto& program : step.programs)
    plan.operations += program.product_operations() * step.parts * replicas;
  plan.searched = plan.available && (options.search || plan.run.accelerator == AcceleratorKind::cpu);
  plan.largest_batch = plan.searched ? planner.search_largest(plan) : planner.estimate_largest(plan);
  return plan;
}

}  // namespace levin
