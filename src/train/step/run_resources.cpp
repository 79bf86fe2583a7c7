#include "train/step/run_resources.hpp"

#include <algorithm>
#include <utility>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "train/step/device_group.hpp"

namespace levin::train {

PrecisionChoice choose_precision(std::shared_ptr<Precision> asked, AcceleratorKind kind,
                                 bool computes_in_bf16) {
  if (asked) return {std::move(asked)};
  if (kind == AcceleratorKind::tpu && environment_variable("XLA_USE_BF16") == "1") {
    return {precision_named("bf16-true"), "XLA_USE_BF16 is 1"};
  }
  return {precision_named(computes_in_bf16 ? "bf16-mixed" : "32")};
}

void expect_trains(const Precision* precision) {
  if (precision == nullptr || !precision->types().int8) return;
  refuse("the precision {} is for using a model, and cannot train one: leave out `precision`",
         precision->name());
}

RunResources::RunResources(const RunOptions& options, Model model, std::optional<Optimizer> optimizer,
                           UpdateOptions update, const devices::Partners& partners)
    : mpi_(partners.group) {
  if (optimizer) expect_trains(options.precision.get());
  devices::Choice choice = devices::choose(options.accelerator);
  if (mpi_ != nullptr && options.accelerator.threads == 0)
    choice.accelerator.threads = std::max(1, choice.accelerator.threads / mpi_->workers_on_cores());
  if (!choice.accelerator.preallocate) choice.accelerator.preallocate = optimizer.has_value();
  const PrecisionChoice chosen =
      choose_precision(options.precision, choice.kind(), choice.computes_in_bf16());
  info_ = {.accelerator = choice.kind(),
           .threads = choice.accelerator.threads,
           .precision = chosen.precision->name(),
           .warnings = choice.warnings};
  TypePolicy types = chosen.precision->types();
  if (types.int8 && choice.computes_in_bf16()) types.products = DType::bf16;
  try {
    chosen.precision->setup();
    at_close([precision = chosen.precision] { precision->teardown(); });

    graph::Backend& backend = accelerator_.emplace(std::move(choice), partners).backend();
    at_close([this] { accelerator_.reset(); });
    info_.platform = backend.traits().platform;
    if (mpi_ == nullptr && backend.traits().hosts > 1) {
      own_group_ = std::make_unique<DeviceGroup>(backend, partners.timeout, partners.folder);
      at_close([this] { own_group_ = std::make_unique<workers::Alone>(); });
    }
    if (types.int8 && !backend.traits().multiplies_int8)
      info_.warnings.emplace_back(
          "int8 is only imitated on this device: leave out `precision`, which is faster");
    info_.devices = backend.traits().local_replicas();
    info_.workers = group().size();
    info_.rank = group().rank();
    const Strategy strategy = options.accelerator.strategy;
    info_.description = fmt::format("{}{}{}; precision {}{}{}", accelerator_->describe(),
                                    info_.workers > 1 ? fmt::format("; {} such workers", info_.workers) : "",
                                    strategy != Strategy::replicated && backend.traits().replicas > 1
                                        ? fmt::format("; {}", to_string(strategy))
                                        : "",
                                    info_.precision, chosen.reason.empty() ? "" : " because ", chosen.reason);

    compiled_model_.emplace(
        backend, std::move(model),
        StepSettings{types, options.seed, std::move(optimizer), std::move(update), strategy, &group()});
    at_close([this] { compiled_model_.reset(); });
    at_close([this] { compiled_model().finish(); });
  } catch (...) {
    tear_down();
    throw;
  }
}

RunResources::~RunResources() { tear_down(); }

CompiledModel& RunResources::compiled_model() {
  if (!compiled_model_) refuse("this run is closed: start another");
  return *compiled_model_;
}

void RunResources::at_close(std::function<void()> teardown) { teardowns_.push_back(std::move(teardown)); }

void RunResources::close(std::exception_ptr error) {
  const std::exception_ptr own = tear_down();
  if (error) std::rethrow_exception(std::move(error));
  if (own) std::rethrow_exception(own);
}

std::exception_ptr RunResources::tear_down() noexcept {
  std::exception_ptr first;
  while (!teardowns_.empty()) {
    const std::function<void()> teardown = std::move(teardowns_.back());
    teardowns_.pop_back();
    try {
      teardown();
    } catch (...) {
      if (!first) first = std::current_exception();
    }
  }
  return first;
}

}  // namespace levin::train
