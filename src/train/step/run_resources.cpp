#include "train/step/run_resources.hpp"

#include <algorithm>
#include <iostream>
#include <utility>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "train/step/device_group.hpp"
#include "train/step/raw_numbers.hpp"

namespace levin::train {
namespace {

std::string describe(const std::string& hardware, const std::string& precision, const std::string& reason) {
  return fmt::format("{}; precision {}{}{}", hardware, precision, reason.empty() ? "" : " because ", reason);
}

}  // namespace

PrecisionChoice choose_precision(std::shared_ptr<Precision> asked, AcceleratorKind kind,
                                 bool computes_in_bf16) {
  if (asked) return {std::move(asked)};
  if (kind == AcceleratorKind::tpu && environment_variable("XLA_USE_BF16") == "1") {
    return {precision_named("bf16-true"), "XLA_USE_BF16 is 1"};
  }
  return {.precision = precision_named(computes_in_bf16 ? "bf16-mixed" : "32"),
          .rounds_unasked = computes_in_bf16};
}

void send_warning(const WarningSink& sink, const std::string& warning) {
  if (sink) return sink(warning);
  std::cerr << "levin: warning: " + warning + '\n';
}

std::string cudnn_warning(const std::string& refusal) {
  return "attention does without cuDNN, and so takes more time and memory (" + refusal + ")";
}

void expect_trains(const Precision* precision) {
  if (precision == nullptr || !precision->types().int8) return;
  refuse("the precision {} is for using a model, and cannot train one: leave out `precision`",
         precision->name());
}

RunResources::RunResources(const RunOptions& options, Model model, std::optional<Optimizer> optimizer,
                           UpdateOptions update, const devices::Partners& partners)
    : mpi_(partners.group), model_(std::move(model)) {
  if (optimizer) expect_trains(options.precision.get());
  devices::Choice choice = devices::choose(options.accelerator);
  if (mpi_ != nullptr && options.accelerator.threads == 0)
    choice.accelerator.threads = std::max(1, choice.accelerator.threads / mpi_->workers_on_cores());
  if (!choice.accelerator.preallocate) choice.accelerator.preallocate = optimizer.has_value();
  const PrecisionChoice chosen =
      choose_precision(options.precision, choice.kind(), choice.computes_in_bf16());
  first_info_ = {.accelerator = choice.kind(),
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
    first_info_.platform = backend.traits().platform;
    if (mpi_ == nullptr && backend.traits().hosts > 1) {
      own_group_ = std::make_unique<DeviceGroup>(backend, partners.timeout, partners.folder);
      at_close([this] { own_group_ = std::make_unique<workers::Alone>(); });
    }
    if (types.int8 && !backend.traits().multiplies_int8)
      first_info_.warnings.emplace_back(
          "int8 is only imitated on this device: leave out `precision`, which is faster");
    first_info_.devices = backend.traits().local_replicas();
    first_info_.workers = group().size();
    first_info_.rank = group().rank();
    const Strategy strategy = options.accelerator.strategy;
    const int workers = first_info_.workers;
    const bool is_sharded = strategy != Strategy::replicated && backend.traits().replicas > 1;
    hardware_ = fmt::format("{}{}{}", accelerator_->describe(),
                            workers > 1 ? fmt::format("; {} such workers", workers) : "",
                            is_sharded ? fmt::format("; {}", to_string(strategy)) : "");
    first_info_.description = describe(hardware_, first_info_.precision, chosen.reason);
    is_precision_open_ = chosen.rounds_unasked;

    compiled_model_.emplace(
        backend, model_,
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

void RunResources::settle_precision(Purpose purpose, const std::function<std::vector<Example>()>& examples) {
  if (!is_precision_open_) return;
  const std::lock_guard lock(settling_);
  std::string field;
  if (is_precision_open_ && compiled_model().compiles() == 0) {
    const std::vector<Example> first = examples();
    try {
      field = multiplied_field(model_, purpose, first);
    } catch (const InputError&) {
      return;  // The run's own trace comes to the same fault, and names the run's shapes.
    }
  }
  if (!field.empty()) {
    compiled_model().use_exact_products();
    exact_info_ = first_info_;
    exact_info_.precision = "32";
    exact_info_.description =
        describe(hardware_, "32", fmt::format("bf16 would round the field \"{}\"", field));
    info_ = &exact_info_;
  }
  is_precision_open_ = false;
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
