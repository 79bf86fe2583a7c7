#include "train/loop/trainer_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "levin/version.hpp"
#include "levin/workers.hpp"
#include "train/files/differences.hpp"
#include "train/step/agreement.hpp"
#include "workers/message.hpp"

namespace levin::train {

TrainerRun::TrainerRun(Stage stage, const TrainerOptions& options, const Model& model,
                       std::optional<Optimizer> optimizer, std::stop_token stop, workers::MpiGroup* group)
    : signals_(options.handle_signals ? std::make_unique<SignalGuard>() : nullptr),
      stop_token_(std::move(stop)),
      on_warning_(options.on_warning),
      resources_({.accelerator = options.accelerator, .precision = options.precision, .seed = options.seed},
                 model, std::move(optimizer), options.update, partners_for(options, group)),
      state_{.stage = stage, .info = resources_.info(), .output = stage == Stage::fit ? options.output : ""} {
}

Purpose TrainerRun::purpose() const {
  if (state_.stage == Stage::fit) return Purpose::train;
  return state_.stage == Stage::predict ? Purpose::predict : Purpose::evaluate;
}

void TrainerRun::settle_precision(const std::function<std::vector<Example>()>& examples) {
  resources_.settle_precision(purpose(), examples);
  state_.info = resources_.info();
}

void TrainerRun::warn(const std::string& warning) {
  if (!callbacks_.warn(warning) && state_.info.rank == 0) send_warning(on_warning_, warning);
}

Result TrainerRun::execute(const std::vector<std::shared_ptr<Callback>>& callbacks,
                           const std::function<Result()>& body) {
  Result result;
  std::exception_ptr error;
  try {
    callbacks_.set_up(callbacks, *this, resources_);
    for (const std::string& warning : state_.info.warnings) warn(warning);
    result = body();
    notify(&Callback::on_end, result);
  } catch (...) {
    error = std::current_exception();
    callbacks_.report(*this, error);
  }
  resources_.close(error);
  result.signal = signal();
  return result;
}

void TrainerRun::expect_same_workers(const TrainerOptions& options, Settings settings) {
  const RunInfo& info = state_.info;
  settings.insert({{"the version of Levin", std::string(version())},
                   {"the Trainer's call", static_cast<std::int64_t>(state_.stage)},
                   {"precision", info.precision},
                   {"platform", info.platform},
                   {"devices", info.devices},
                   {"strategy", std::string(to_string(options.accelerator.strategy))},
                   {"seed", static_cast<std::int64_t>(options.seed)},
                   {"batch_size", options.batch_size},
                   {"accumulate", options.update.accumulate},
                   {"recompute", options.update.recompute},
                   {"evaluation_batch_size", options.evaluation_batch_size},
                   {"limit_evaluation_batches", options.limit_evaluation_batches}});
  settings["the instruction set"] = compiled_model().traits().instruction_set;
  expect_same_settings(group(), settings);
}

void TrainerRun::expect_same_model(const PreparedBatch& batch) {
  expect_same_settings(group(),
                       {{"the model", describe(state_.parameters)},
                        {"the hash of the weights", to_hex(compiled_model().fingerprint(purpose(), batch))}});
}

bool TrainerRun::await_compile(Purpose purpose, const PreparedBatch& batch) {
  const std::string& refusal = compile_wait_.refusal_of_flash_attention();
  const bool has_warned = !refusal.empty();
  const bool is_compiled = compile_wait_.wait(compiled_model(), group(), purpose, batch,
                                              [this] { return stop_request() == Status::interrupted; });
  if (!has_warned && !refusal.empty()) warn(cudnn_warning(refusal));
  return is_compiled;
}

bool TrainerRun::for_each_batch(const Batches& batches,
                                const std::function<void(const PreparedBatch&)>& use) {
  state_.examples_done = 0;
  state_.total_examples = batches.examples_per_epoch();
  const Purpose purpose = state_.stage == Stage::predict ? Purpose::predict : Purpose::evaluate;
  if (state_.stage != Stage::fit) expect(purpose, batches, 1, batches.per_epoch());
  Feed upcoming(compiled_model(), batches, 0, batches.per_epoch());
  for (std::int64_t position = 0; position < batches.per_epoch(); ++position) {
    // Only an interruption cuts a validation short. If a time limit did, a run might never get past one.
    const auto stop = stop_request();
    if (state_.stage == Stage::fit ? stop == Status::interrupted : stop.has_value()) return false;
    PreparedBatch batch = upcoming.next();
    batch.number = position;
    if (!await_compile(purpose, batch)) return false;
    use(batch);
    state_.examples_done += batch.examples;
    notify(&Callback::on_evaluation_batch);
  }
  return true;
}

std::optional<Status> TrainerRun::stop_request() {
  constexpr int kNoStop = -1;
  const int own_signal = signal();
  if (stop_token_.stop_requested() || own_signal != 0) request_stop(Status::interrupted);
  workers::Message own;
  own.number(stop_requested_ ? static_cast<int>(*stop_requested_) : kNoStop);
  own.number(own_signal).number(checkpoint_requested_ ? 1 : 0);
  for (const std::string& bytes : group().gather(own.bytes(), workers::Patience::limited)) {
    workers::MessageReader other(bytes);
    if (const std::int64_t stop = other.number(); stop != kNoStop) request_stop(static_cast<Status>(stop));
    shared_signal_ = std::max(shared_signal_, static_cast<int>(other.number()));
    if (other.number() != 0) request_checkpoint();
  }
  return stop_requested_;
}

Result TrainerRun::result(Status status) const {
  return {.status = status,
          .signal = signal(),
          .info = state_.info,
          .step = state_.step,
          .metrics = state_.metrics,
          .speed = state_.speed};
}

void TrainerRun::request_stop(Status status) {
  stop_requested_ = std::min(stop_requested_.value_or(status), status);
}

void TrainerRun::set_rate_factor(double factor) {
  if (state_.stage != Stage::fit) Run::set_rate_factor(factor);
  if (!std::isfinite(factor) || factor < 0) refuse("a factor on the rate must be 0 or more, not {}", factor);
  state_.rate_factor = factor;
}

devices::Partners partners_for(const TrainerOptions& options, workers::MpiGroup* group) {
  return {.joins_hosts = true,
          .group = group,
          .timeout = options.workers != nullptr ? options.workers->timeout() : std::chrono::seconds(),
          .folder = options.output};
}

Result with_workers(const TrainerOptions& options, const std::function<Result(workers::MpiGroup*)>& run) {
  std::optional<SignalGuard> signals;
  if (options.handle_signals && options.workers != nullptr) signals.emplace();
  Result result;
  workers::MpiGroup::together(options.workers, [&](workers::MpiGroup* group) { result = run(group); });
  return result;
}

}  // namespace levin::train
