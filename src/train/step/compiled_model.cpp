#include "train/step/compiled_model.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <mutex>
#include <set>
#include <utility>

#include "core/fail.hpp"
#include "core/model_turn.hpp"
#include "core/random.hpp"
#include "train/step/agreement.hpp"
#include "train/step/examination.hpp"
#include "train/step/program_cache.hpp"
#include "train/step/rows.hpp"

namespace levin::train {
namespace {

// From a tensor's values and the keys that follow them.
Rows rows_of(std::span<const std::vector<Array>> results, int replica, const PreparedBatch& batch) {
  return {results[0][replica], results[1][replica], batch.contents.sizes};
}

}  // namespace

std::vector<nn::BatchLayout> PreparedBatch::layouts() const {
  std::vector<nn::BatchLayout> all;
  all.reserve(parts.size());
  for (const Part& part : parts) all.push_back(part.plan.layout);
  return all;
}

PendingStep::PendingStep(graph::Backend& backend, std::shared_ptr<const MeanNames> names,
                         std::vector<Outputs> turns)
    : backend_(&backend), names_(std::move(names)), turns_(std::move(turns)) {}

StepOutcome PendingStep::fetch() const {
  Tally tally;
  tally.add(*names_, backend_->download(*turns_.front()[0], 0).values<float>());
  StepOutcome outcome{.metrics = tally.compute()};
  for (const Outputs& turn : turns_)
    outcome.gradient_norm = std::hypot(outcome.gradient_norm, backend_->download(*turn[1], 0).item());
  const Outputs& last = turns_.back();
  const auto skipped = static_cast<std::int64_t>(backend_->download(*last[2], 0).item());
  if (skipped > 0) outcome.first_skipped_step = skipped - 1;
  if (last.size() > 3) outcome.loss_scale = backend_->download(*last[3], 0).item();
  return outcome;
}

struct CompiledModel::Impl {
  Impl(graph::Backend& device, Model model, StepSettings settings)
      : backend(&device),
        seed(static_cast<std::uint32_t>(random::draw64(settings.seed, 0))),
        parts(std::max(settings.update.accumulate, 1)),
        group(settings.group),
        slots(device),
        programs(device, slots, ProgramBuilder(std::move(model), std::move(settings), device.traits())) {}

  std::vector<ProgramCall> calls(Purpose purpose, const PreparedBatch& batch) {
    if (finished) fail("this run has finished");
    return programs.calls(purpose, batch);
  }

  /// The same for a batch that is about to run.
  std::vector<ProgramCall> checked_calls(Purpose purpose, const PreparedBatch& batch) {
    std::vector<ProgramCall> all = calls(purpose, batch);
    programs.check_ranges(all, batch);
    slots.refresh_copies();
    return all;
  }

  std::uint32_t seed_of(std::int64_t step) const {
    return random::draw(seed, static_cast<std::uint32_t>(step));
  }

  /// The caller holds the slots' mutex.
  std::vector<graph::BufferPtr> run(const ProgramCall& call, const PreparedBatch& batch) const {
    std::vector<graph::Buffer*> arguments;
    if (call.compiled->kind != ProgramKind::update) {
      for (const graph::BufferPtr& buffer : batch.parts[call.part].buffers) arguments.push_back(buffer.get());
    }
    graph::BufferPtr batch_seed;
    if (call.compiled->batch_seed != nullptr) {
      const Array value = seed_of(-1 - batch.number);  // No training step has such a number.
      batch_seed = backend->upload({&value, 1});
    }
    for (const graph::BufferPtr* slot : call.compiled->slots)
      arguments.push_back(slot == call.compiled->batch_seed ? batch_seed.get() : slot->get());
    return call.compiled->executable->run(arguments, profile);
  }

  std::vector<graph::BufferPtr> run_reading(const ProgramCall& call, const PreparedBatch& batch) const {
    const std::shared_lock lock(slots.mutex());
    return run(call, batch);
  }

  graph::Backend* backend;
  std::uint32_t seed;
  int parts;
  workers::Group* group;
  Slots slots;
  ProgramCache programs;
  graph::ProfileSink profile;
  bool finished = false;
  std::mutex gathering;  // Held by the evaluation whose rows are in the slots.
};

CompiledModel::CompiledModel(graph::Backend& backend, Model model, StepSettings settings)
    : impl_(std::make_unique<Impl>(backend, std::move(model), std::move(settings))) {}

CompiledModel::~CompiledModel() = default;

const graph::BackendTraits& CompiledModel::traits() const { return impl_->backend->traits(); }

void CompiledModel::use_exact_products() { impl_->programs.use_exact_products(); }

int CompiledModel::parts() const { return impl_->parts; }

void CompiledModel::choose_parts(std::span<const Example> examples, int least, bool copies_state) {
  enter(std::numeric_limits<std::int64_t>::max());
  int& parts = impl_->parts = impl_->programs.fewest_parts(nn::inspect(examples), least, copies_state);
  if (traits().hosts == 1) return;
  for (const std::string& other : impl_->group->gather(std::to_string(parts), workers::Patience::endless))
    parts = std::max(parts, std::stoi(other));
}

void CompiledModel::enter(std::int64_t step) { impl_->programs.enter(step); }

std::vector<bool> CompiledModel::own_examples(std::int64_t count) const {
  const graph::BackendTraits& traits = impl_->backend->traits();
  const int first = traits.first_local_replica();
  return nn::goes_to_replicas(count, split_for(traits, impl_->parts), first, first + traits.local_replicas());
}

PreparedBatch CompiledModel::prepare(std::span<const Example> examples) const {
  graph::Backend& backend = *impl_->backend;
  const graph::BackendTraits& traits = backend.traits();
  const std::vector<bool> own = own_examples(std::ssize(examples));
  PreparedBatch batch{.sources = {examples.begin(), examples.end()},
                      .contents = nn::inspect(examples, own),
                      .examples = std::ssize(examples)};
  // All replicas must run one program, whose shapes suit the largest share.
  if (traits.hosts > 1) batch.contents = join_contents(*impl_->group, batch.contents, own);
  for (const nn::ExampleSize& size : batch.contents.sizes) batch.tokens += size.tokens;

  for (nn::PartPlan& plan : nn::plan_parts(batch.contents, split_for(traits, impl_->parts))) {
    std::vector<std::vector<Array>> by_replica;
    std::vector<std::vector<Array>> by_field;
    for (const nn::PartPlan::Share& share :
         std::span(plan.shares).subspan(traits.first_local_replica(), traits.local_replicas())) {
      const std::vector<Array>& arrays = by_replica.emplace_back(nn::pack(examples, plan.layout, share));
      by_field.resize(arrays.size());
      for (std::size_t field = 0; field < arrays.size(); ++field) by_field[field].push_back(arrays[field]);
    }
    batch.parts.push_back({std::move(plan), {}, std::move(by_replica)});
    for (const std::vector<Array>& arrays : by_field)
      batch.parts.back().buffers.push_back(backend.upload(arrays));
  }
  return batch;
}

std::vector<nn::ParameterPtr> CompiledModel::model_parameters(const PreparedBatch& first) {
  return impl_->programs.parameters_for(first);
}

void CompiledModel::start(const PreparedBatch& first) { impl_->calls(Purpose::train, first); }

void CompiledModel::start_to_save(const PreparedBatch& first) {
  impl_->programs.open_slots(Purpose::train, first);
}

void CompiledModel::expect(Purpose purpose, std::span<const Example> examples) {
  impl_->programs.start_compiling(purpose, layouts_for(nn::inspect(examples), traits(), impl_->parts));
}

bool CompiledModel::wait_for_compile(Purpose purpose, const PreparedBatch& batch,
                                     std::chrono::milliseconds time) {
  return impl_->programs.wait_for(purpose, batch.layouts(), time);
}

std::string CompiledModel::refusal_of_flash_attention(Purpose purpose, const PreparedBatch& batch) {
  for (const ProgramCall& call : impl_->calls(purpose, batch)) {
    if (std::string refusal = call.compiled->executable->refusal_of_flash_attention(); !refusal.empty())
      return refusal;
  }
  return {};
}

PendingStep CompiledModel::train(const PreparedBatch& batch, std::int64_t step, double learning_rate) {
  if (!std::isfinite(learning_rate) || learning_rate < 0) {
    refuse("the learning rate of step {} is {}, but must be 0 or more", step, learning_rate);
  }
  if (step < 0 || step >= std::numeric_limits<std::int32_t>::max()) refuse("step {} is out of range", step);
  const std::vector<ProgramCall> calls = impl_->checked_calls(Purpose::train, batch);

  Slots& slots = impl_->slots;
  const std::lock_guard lock(slots.mutex());
  slots.fill(slot::kSeed, impl_->seed_of(step));
  slots.fill(slot::kStep, static_cast<std::int32_t>(step));
  slots.fill(slot::kRate, static_cast<float>(learning_rate));
  slots.note_changes(impl_->programs.products());  // Whoever then reads them waits for the lock.
  std::vector<PendingStep::Outputs> turns;
  for (const ProgramCall& call : calls) {
    slots.fill(slot::kIsFirstPart, call.part == 0);
    PendingStep::Outputs outputs = impl_->run(call, batch);
    const ProgramKind kind = call.compiled->kind;
    if (kind == ProgramKind::whole_step || kind == ProgramKind::update) turns.push_back(std::move(outputs));
  }
  return {*impl_->backend, calls.front().compiled->names, std::move(turns)};
}

void CompiledModel::forget_skipped_steps() {
  const std::lock_guard lock(impl_->slots.mutex());
  impl_->slots.fill(slot::kFirstSkipped, 0);
}

std::string CompiledModel::find_non_finite(const PreparedBatch& batch, std::int64_t step) {
  if (!traits().runs_synchronously || traits().replicas > 1) return {};
  const nn::StepRecord record{
      .training = true, .seed = impl_->seed_of(step), .is_frozen = [&](const nn::ParameterPtr& own) {
        return impl_->programs.is_frozen(own);
      }};
  const auto in_training = [&](nn::Parameter& own) { return impl_->slots.weight_in_training(own); };
  for (const PreparedBatch::Part& part : batch.parts) {
    const Examination examination(impl_->programs.model(), HostBatch(batch.sources, part.plan), record,
                                  in_training, impl_->programs.products());
    if (std::string cause = examination.first_non_finite(*impl_->backend); !cause.empty()) return cause;
  }
  return {};
}

void CompiledModel::evaluate(const PreparedBatch& batch, Tally& tally) {
  std::unique_lock gathering(impl_->gathering, std::defer_lock);
  for (const ProgramCall& call : impl_->checked_calls(Purpose::evaluate, batch)) {
    if (call.compiled->kind == ProgramKind::gather_to_evaluate) {
      if (!gathering) gathering.lock();
      const std::lock_guard lock(impl_->slots.mutex());
      impl_->slots.fill(slot::kIsFirstPart, call.part == 0);
      impl_->run(call, batch);
      continue;
    }
    const std::vector<graph::BufferPtr> outputs = impl_->run_reading(call, batch);
    tally.add(*call.compiled->names, impl_->backend->download(*outputs[0], 0).values<float>());

    const auto results = download_everywhere(impl_->group, *impl_->backend, std::span(outputs).subspan(1));
    const auto& shares = batch.parts[call.part].plan.shares;
    for (int replica = 0; replica < std::ssize(shares); ++replica) {
      if (shares[replica].offsets.empty()) continue;
      std::size_t next = 0;
      for (const nn::TrackedMetric& metric : call.compiled->metrics) {
        std::vector<Array> arrays;
        for (; arrays.size() < metric.tensors.size(); next += 2) {
          arrays.push_back(rows_of(std::span(results).subspan(next), replica, batch).all());
        }
        tally.metric(metric.name, metric.make).update(arrays);
      }
    }
  }
}

std::vector<Prediction> CompiledModel::predict(const PreparedBatch& batch) {
  std::vector<Prediction> predictions(batch.examples);
  for (const ProgramCall& call : impl_->checked_calls(Purpose::predict, batch)) {
    ModelTurn::wait();
    const auto results = download_everywhere(impl_->group, *impl_->backend, impl_->run_reading(call, batch));
    const auto& shares = batch.parts[call.part].plan.shares;
    for (int replica = 0; replica < std::ssize(shares); ++replica) {
      const std::int64_t first = shares[replica].first;
      for (std::size_t next = 0; next < results.size(); next += 2) {
        const Rows rows = rows_of(std::span(results).subspan(next), replica, batch);
        for (std::int64_t place = first; place < first + std::ssize(shares[replica].offsets); ++place) {
          predictions[place].push_back(rows.of_example(place));
        }
      }
    }
  }
  return predictions;
}

NamedArrays CompiledModel::export_state(bool keep) const { return impl_->slots.export_state(keep); }

NamedArrays CompiledModel::export_weights() const { return impl_->slots.export_weights(); }

void CompiledModel::import_weights(const NamedArrays& weights) {
  impl_->slots.import_weights(weights);
  impl_->slots.note_changes(impl_->programs.products());
}

void CompiledModel::gather_weights() { impl_->slots.gather_weights(); }

std::uint64_t CompiledModel::fingerprint(Purpose purpose, const PreparedBatch& batch) {
  impl_->calls(purpose, batch);
  return impl_->slots.fingerprint();
}

void CompiledModel::import_state(NamedArrays state) {
  impl_->slots.import_state(std::move(state));
  impl_->slots.note_changes(impl_->programs.products());
}

std::int64_t CompiledModel::state_bytes() const { return impl_->slots.state_bytes(); }

std::vector<ParameterInfo> CompiledModel::parameters() const { return impl_->programs.summary(); }

void CompiledModel::set_profile(graph::ProfileSink sink) { impl_->profile = std::move(sink); }

int CompiledModel::compiles() const { return impl_->programs.compiles(); }

void CompiledModel::finish() {
  impl_->finished = true;
  impl_->slots.give_back();
}

StepPlan plan_step(const graph::BackendTraits& traits, const Model& model, const StepSettings& settings,
                   std::span<const Example> examples) {
  ProgramBuilder builder(model, settings, traits);
  builder.enter(std::numeric_limits<std::int64_t>::max());  // With all that will be unfrozen.
  const auto parts = nn::plan_parts(nn::inspect(examples), split_for(traits, settings.update.accumulate));
  StepPlan plan{.parts = static_cast<int>(parts.size())};
  const nn::BatchLayout* largest = &parts.front().layout;
  for (const nn::PartPlan& part : parts) {
    plan.batch_bytes += part.layout.byte_size();
    if (part.layout.byte_size() > largest->byte_size()) largest = &part.layout;
  }

  const std::vector kinds = plan.parts == 1 ? std::vector{ProgramKind::whole_step}
                                            : std::vector{ProgramKind::loss_weights,
                                                          ProgramKind::part_gradient, ProgramKind::update};
  for (std::size_t turn = 0; turn < builder.turns(); ++turn) {
    for (const ProgramKind kind : kinds) plan.programs.push_back(builder.build(kind, *largest, turn).program);
  }

  std::set<std::string> counted;
  for (const graph::Program& program : plan.programs) {
    for (const Tensor& input : program.inputs) {
      const std::string& name = graph::node_of(input).attributes.name;
      if (!counted.insert(name).second) continue;
      const std::int64_t bytes = graph::type_of(input).byte_size();
      if (name.starts_with(slot::kOptimizer)) plan.optimizer_bytes += bytes;
      if (name.starts_with(slot::kGradientSums)) plan.gradient_sum_bytes += bytes;
      if (name.starts_with(slot::kWeights)) plan.weight_bytes += bytes;
    }
  }
  for (const ParameterInfo& parameter : builder.summary()) {
    const bool is_adapter = builder.weight_in(std::string(slot::kWeights) + parameter.name)->is_adapter;
    if (!is_adapter) plan.parameter_count += element_count(parameter.shape);
    if (parameter.trained) plan.trained_count += element_count(parameter.shape);
  }
  return plan;
}

}  // namespace levin::train
