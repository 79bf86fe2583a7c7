#include "train/step/program_cache.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/numbers.hpp"

namespace levin::train {
namespace {

// Far more than a training run needs. It bounds a server that meets every size of batch in time.
constexpr std::size_t kMostPrograms = 256;

// Tight shapes are many, and compile in a small part of the time that a batch takes.
constexpr std::size_t kMostTightPredictions = 32;

const std::string& name_of(const Tensor& input) { return graph::node_of(input).attributes.name; }

std::int64_t working_bytes(const CompiledProgram& program) {
  const graph::MemoryUse use = program.executable->memory();
  return use.temporary + use.outputs + use.packed;
}

}  // namespace

nn::Split split_for(const graph::BackendTraits& traits, int parts) {
  return {.parts = parts, .replicas = traits.replicas, .tight = traits.prefers_tight_shapes};
}

std::vector<nn::BatchLayout> layouts_for(const nn::BatchContents& contents,
                                         const graph::BackendTraits& traits, int parts) {
  std::vector<nn::BatchLayout> layouts;
  for (nn::PartPlan& plan : nn::plan_parts(contents, split_for(traits, parts)))
    layouts.push_back(std::move(plan.layout));
  return layouts;
}

ProgramCache::ProgramCache(graph::Backend& backend, Slots& slots, ProgramBuilder builder)
    : backend_(&backend), slots_(&slots), builder_(std::move(builder)) {}

std::vector<ProgramCall> ProgramCache::calls(Purpose purpose, const PreparedBatch& batch) {
  const std::lock_guard lock(mutex_);
  std::vector<ProgramCall> calls = compile_all(purpose, batch.layouts());
  if (std::all_of(calls.begin(), calls.end(), [](const ProgramCall& call) { return call.compiled->ready; })) {
    return calls;
  }
  check_memory(purpose, batch, calls);
  for (const ProgramCall& call : calls) make_ready(*call.compiled);
  return calls;
}

void ProgramCache::start_compiling(Purpose purpose, std::span<const nn::BatchLayout> layouts) {
  const std::lock_guard lock(mutex_);
  start_all(purpose, layouts);
}

bool ProgramCache::wait_for(Purpose purpose, std::span<const nn::BatchLayout> layouts,
                            std::chrono::milliseconds time) {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(start_all(purpose, layouts), [&](const ProgramCall& call) {
    return !call.compiled->compilation || call.compiled->compilation->wait_for(time);
  });
}

void ProgramCache::open_slots(Purpose purpose, const PreparedBatch& batch) {
  const std::lock_guard lock(mutex_);
  for (const ProgramCall& call : start_all(purpose, batch.layouts())) open_slots(*call.compiled);
}

std::vector<ParameterInfo> ProgramCache::summary() const {
  const std::lock_guard lock(mutex_);
  return builder_.summary();
}

int ProgramCache::compiles() const {
  const std::lock_guard lock(mutex_);
  return compiles_;
}

std::shared_ptr<CompiledProgram> ProgramCache::compiled(ProgramKind kind, const nn::BatchLayout& layout) {
  Key key{kind, layout};
  auto found = programs_.find(key);
  if (found == programs_.end()) {
    BuiltProgram built = builder_.build(kind, layout);
    const std::vector<Tensor>& inputs = built.program.inputs;
    const bool is_slow = backend_->traits().compiles_slowly;
    auto program = std::make_shared<CompiledProgram>(CompiledProgram{
        .kind = kind,
        .executable = is_slow ? nullptr : backend_->compile(built.program),
        .compilation = is_slow ? backend_->start_compile(built.program) : nullptr,
        .names = std::move(built.names),
        .metrics = std::move(built.metrics),
        .slot_inputs = {inputs.begin() + static_cast<std::ptrdiff_t>(built.batch_inputs), inputs.end()}});
    ++compiles_;
    const bool is_cheap = kind == ProgramKind::predict && backend_->traits().prefers_tight_shapes;
    if (programs_.size() >= (is_cheap ? kMostTightPredictions : kMostPrograms)) {
      programs_.erase(std::min_element(programs_.begin(), programs_.end(), [](const auto& a, const auto& b) {
        return a.second->last_use < b.second->last_use;
      }));
    }
    found = programs_.emplace(std::move(key), std::move(program)).first;
  }
  found->second->last_use = ++uses_;
  return found->second;
}

std::vector<ProgramCall> ProgramCache::compile_all(Purpose purpose,
                                                   std::span<const nn::BatchLayout> layouts) {
  std::vector<ProgramCall> calls = start_all(purpose, layouts);
  for (const ProgramCall& call : calls) {
    if (!call.compiled->compilation) continue;
    call.compiled->executable = call.compiled->compilation->take();
    call.compiled->compilation.reset();
  }
  return calls;
}

std::vector<ProgramCall> ProgramCache::start_all(Purpose purpose, std::span<const nn::BatchLayout> layouts) {
  std::vector<ProgramCall> calls;
  const auto for_each_part = [&](ProgramKind kind) {
    for (std::size_t part = 0; part < layouts.size(); ++part)
      calls.push_back({compiled(kind, layouts[part]), part});
  };
  const bool gathers = purpose != Purpose::predict && layouts.size() > 1 &&
                       builder_.gathers(layouts.front(), purpose == Purpose::train);
  if (purpose == Purpose::predict) {
    for_each_part(ProgramKind::predict);
  } else if (purpose == Purpose::evaluate) {
    if (gathers) for_each_part(ProgramKind::gather_to_evaluate);
    for_each_part(gathers ? ProgramKind::evaluate_part : ProgramKind::evaluate);
  } else if (layouts.size() == 1) {
    for_each_part(ProgramKind::whole_step);
  } else {
    if (gathers) for_each_part(ProgramKind::gather);
    for_each_part(ProgramKind::loss_weights);
    if (gathers) for_each_part(ProgramKind::gathered_gradient);
    for_each_part(ProgramKind::part_gradient);
    calls.push_back({compiled(ProgramKind::update, {})});
  }
  return calls;
}

std::int64_t ProgramCache::more_bytes_for(std::span<const ProgramCall> calls) const {
  const bool shares_host_memory = backend_->traits().shares_host_memory;
  std::set<std::string_view> counted;
  std::int64_t slot_bytes = 0;
  std::int64_t working = working_bytes_;
  for (const ProgramCall& call : calls) {
    working = std::max(working, working_bytes(*call.compiled));
    for (const Tensor& input : call.compiled->slot_inputs) {
      const std::string& name = name_of(input);
      if (slots_->contains(name) || !counted.insert(name).second) continue;
      const Weight* weight = builder_.weight_in(name);
      const bool is_there = shares_host_memory && weight != nullptr && weight->parameter->is_made() &&
                            (weight->trainable || weight->storage == DType::f32);
      if (!is_there) slot_bytes += graph::type_of(input).byte_size();
    }
  }
  return slot_bytes + working - working_bytes_;
}

void ProgramCache::check_memory(Purpose purpose, const PreparedBatch& batch,
                                std::span<const ProgramCall> calls) {
  std::int64_t needed = more_bytes_for(calls);
  if (needed == 0) return;
  std::optional<std::int64_t> free = backend_->free_memory();
  if (!free || needed <= *free) return;
  // A compile in the background may hold some of it, to try kernels in.
  for (const auto& [key, program] : programs_) {
    while (program->compilation && !program->compilation->wait_for(std::chrono::seconds(1))) continue;
  }
  free = backend_->free_memory();
  if (!free || needed <= *free) return;

  const graph::BackendTraits& traits = backend_->traits();
  const std::string problem =
      fmt::format("a batch of {} needs {} of memory{}, but {} is free", batch.examples, format_bytes(needed),
                  traits.replicas > 1 ? " on each device" : "", format_bytes(*free));
  const std::int64_t most_parts = divide_up(batch.examples, traits.replicas);
  for (std::int64_t parts = std::ssize(batch.parts); parts < most_parts;) {
    parts = std::min(2 * parts, most_parts);
    needed =
        more_bytes_for(compile_all(purpose, layouts_for(batch.contents, traits, static_cast<int>(parts))));
    if (needed > *free) continue;
    if (purpose != Purpose::train) refuse("{}: use batches of {}", problem, divide_up(batch.examples, parts));
    refuse("{}: with `update.accumulate = {}` it needs {}, and gives the same result", problem, parts,
           format_bytes(needed));
  }
  refuse("{}, and even one example at a time needs {}: use a smaller model or shorter sequences", problem,
         format_bytes(needed));
}

void ProgramCache::open_slots(CompiledProgram& program) {
  if (program.ready) return;
  program.slots.clear();
  for (const Tensor& input : program.slot_inputs) {
    const std::string& name = name_of(input);
    program.slots.push_back(&slots_->open(input, builder_.weight_in(name)));
    if (is_for_training(program.kind)) slots_->mark_state(name);
  }
}

void ProgramCache::make_ready(CompiledProgram& program) {
  open_slots(program);
  working_bytes_ = std::max(working_bytes_, working_bytes(program));
  program.ready = true;
}

}  // namespace levin::train
