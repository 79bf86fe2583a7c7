#include "train/step/program_cache.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/numbers.hpp"
#include "cpu/backend.hpp"
#include "pjrt/backend.hpp"

namespace levin::train {
namespace {

// Far more than a training run needs. It bounds a server that meets every size of batch in time.
constexpr std::size_t kMostPrograms = 256;

// Tight shapes are many, and compile in a small part of the time that a batch takes.
constexpr std::size_t kMostTightPredictions = 32;

const std::string& name_of(const Tensor& input) { return graph::node_of(input).attributes.name; }

// Each part of a batch goes through one such program.
bool reads_part_last(ProgramKind kind) {
  return kind != ProgramKind::gather && kind != ProgramKind::gather_to_evaluate &&
         kind != ProgramKind::loss_weights && kind != ProgramKind::gathered_gradient;
}

std::int64_t state_bytes(const CompiledProgram& program) {
  std::int64_t bytes = 0;
  for (const Tensor& input : program.slot_inputs) {
    if (slot::is_state(name_of(input))) bytes += graph::type_of(input).byte_size();
  }
  return bytes;
}

std::int64_t working_bytes(const CompiledProgram& program) {
  const graph::MemoryUse use = program.executable->memory();
  return use.temporary + use.outputs + use.packed;
}

}  // namespace

nn::Split split_for(const graph::BackendTraits& traits, int parts) {
  return {.parts = parts, .replicas = traits.replicas, .tight = traits.prefers_tight_shapes};
}

int fewest_that_fit(int least, int most, const std::function<bool(int)>& fits) {
  int failing = least - 1;
  int fitting = least;
  for (; fitting < most && !fits(fitting); fitting = std::min(2 * fitting, most)) failing = fitting;
  while (fitting - failing > 1) {
    const int middle = (failing + fitting) / 2;
    (fits(middle) ? fitting : failing) = middle;
  }
  return fitting;
}

std::vector<nn::BatchLayout> layouts_for(const nn::BatchContents& contents,
                                         const graph::BackendTraits& traits, int parts) {
  std::vector<nn::BatchLayout> layouts;
  for (nn::PartPlan& plan : nn::plan_parts(contents, split_for(traits, parts)))
    layouts.push_back(std::move(plan.layout));
  return layouts;
}

ProgramCache::ProgramCache(graph::Backend& backend, Slots& slots, ProgramBuilder builder)
    : backend_(&backend), slots_(&slots), builder_(std::move(builder)), host_(cpu::make_backend(1)) {}

std::vector<ProgramCall> ProgramCache::calls(Purpose purpose, const PreparedBatch& batch) {
  const std::lock_guard lock(mutex_);
  std::vector<ProgramCall> calls = compile_all(purpose, batch.layouts());
  check_layout(purpose, batch, calls);
  if (std::all_of(calls.begin(), calls.end(), [](const ProgramCall& call) { return call.compiled->ready; })) {
    return calls;
  }
  check_memory(purpose, batch, calls);
  for (const ProgramCall& call : calls) make_ready(*call.compiled);
  return calls;
}

void ProgramCache::check_layout(Purpose purpose, const PreparedBatch& batch,
                                std::span<const ProgramCall> calls) {
  LayoutUse use{.purpose = purpose, .is_split = batch.parts.size() > 1 || backend_->traits().replicas > 1};
  bool is_doubtful =
      std::ranges::any_of(calls, [](const ProgramCall& call) { return call.compiled->may_depend_on_layout; });
  for (const PreparedBatch::Part& part : batch.parts) {
    const std::int64_t room = part.plan.layout.examples;
    // In the trace of one example, nothing shows what examples would do to each other.
    is_doubtful = is_doubtful || (use.is_split && room == 1);
    use.is_padded = use.is_padded || batch.examples < part.plan.layout.all_examples;
    for (const nn::PartPlan::Share& share : part.plan.shares)
      use.is_padded = use.is_padded || std::ssize(share.offsets) < room;
  }
  if (is_doubtful)
    layout_checks_[use].expect_same_in_any_layout(*host_, builder_.model(), batch.sources, use);
}

void ProgramCache::check_ranges(std::span<const ProgramCall> calls, const PreparedBatch& batch) const {
  for (const auto& [program, part] : calls) {
    if (!program->range_checks) continue;
    for (const std::vector<Array>& arrays : batch.parts[part].arrays)
      expect_in_range(*host_, *program->range_checks, program->complaints, arrays);
  }
}

void ProgramCache::enter(std::int64_t step) {
  const std::lock_guard lock(mutex_);
  if (builder_.enter(step))
    std::erase_if(programs_, [](const auto& own) { return is_for_training(own.first.kind); });
}

int ProgramCache::fewest_parts(const nn::BatchContents& contents, int least, bool copies_state) {
  const std::lock_guard lock(mutex_);
  const std::optional<std::int64_t> free = backend_->free_memory();
  const auto most = static_cast<int>(divide_up(std::ssize(contents.sizes), backend_->traits().replicas));
  return fewest_that_fit(least, most, [&](int parts) {
    try {
      const auto calls = compile_all(Purpose::train, layouts_for(contents, backend_->traits(), parts));
      const std::int64_t copy =
          copies_state && backend_->traits().shares_host_memory ? state_bytes(*calls.back().compiled) : 0;
      return !free || more_bytes_for(calls) + copy <= usable_share(*free);
    } catch (const pjrt::OutOfMemory&) {
      return false;
    }
  });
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

std::vector<nn::ParameterPtr> ProgramCache::parameters_for(const PreparedBatch& batch) {
  const std::lock_guard lock(mutex_);
  start_all(Purpose::train, batch.layouts());
  std::vector<nn::ParameterPtr> parameters;
  for (const ParameterInfo& info : builder_.summary()) {
    const Weight* weight = builder_.weight_in(std::string(slot::kWeights) + info.name);
    if (!weight->is_adapter) parameters.push_back(weight->parameter);
  }
  return parameters;
}

bool ProgramCache::is_frozen(const nn::ParameterPtr& parameter) {
  const std::lock_guard lock(mutex_);
  return builder_.is_frozen(parameter);
}

std::vector<ParameterInfo> ProgramCache::summary() const {
  const std::lock_guard lock(mutex_);
  return builder_.summary();
}

int ProgramCache::compiles() const {
  const std::lock_guard lock(mutex_);
  return compiles_;
}

std::shared_ptr<CompiledProgram> ProgramCache::compiled(ProgramKind kind, const nn::BatchLayout& layout,
                                                        std::size_t turn) {
  Key key{kind, layout, turn};
  auto found = programs_.find(key);
  if (found == programs_.end()) {
    BuiltProgram built = builder_.build(kind, layout, turn);
    const std::vector<Tensor>& inputs = built.program.inputs;
    const bool is_slow = backend_->traits().compiles_slowly;
    const bool checks = !built.range_checks.complaints.empty() && reads_part_last(kind);
    auto program = std::make_shared<CompiledProgram>(CompiledProgram{
        .kind = kind,
        .executable = is_slow ? nullptr : backend_->compile(built.program),
        .compilation = is_slow ? backend_->start_compile(built.program) : nullptr,
        .names = std::move(built.names),
        .metrics = std::move(built.metrics),
        .range_checks = checks ? host_->compile(built.range_checks.program) : nullptr,
        .complaints = std::move(built.range_checks.complaints),
        .may_depend_on_layout = built.may_depend_on_layout,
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
  const auto for_each_part = [&](ProgramKind kind, std::size_t turn = 0) {
    for (std::size_t part = 0; part < layouts.size(); ++part)
      calls.push_back({compiled(kind, layouts[part], turn), part});
  };
  const bool gathers = purpose != Purpose::predict && layouts.size() > 1 &&
                       builder_.gathers(layouts.front(), purpose == Purpose::train);
  if (purpose == Purpose::predict) {
    for_each_part(ProgramKind::predict);
  } else if (purpose == Purpose::evaluate) {
    if (gathers) for_each_part(ProgramKind::gather_to_evaluate);
    for_each_part(gathers ? ProgramKind::evaluate_part : ProgramKind::evaluate);
  } else if (layouts.size() == 1) {
    for (std::size_t turn = 0; turn < builder_.turns(); ++turn) for_each_part(ProgramKind::whole_step, turn);
  } else {
    for (std::size_t turn = 0; turn < builder_.turns(); ++turn) {
      if (gathers) for_each_part(ProgramKind::gather, turn);
      for_each_part(ProgramKind::loss_weights, turn);
      if (gathers) for_each_part(ProgramKind::gathered_gradient, turn);
      for_each_part(ProgramKind::part_gradient, turn);
      calls.push_back({compiled(ProgramKind::update, {}, turn)});
    }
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
                            (weight->is_lent() || weight->storage == DType::f32);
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
    if (name == slot::kBatchSeed) program.batch_seed = program.slots.back();
    if (is_for_training(program.kind)) slots_->mark_state(name);
  }
}

void ProgramCache::make_ready(CompiledProgram& program) {
  open_slots(program);
  working_bytes_ = std::max(working_bytes_, working_bytes(program));
  program.ready = true;
}

}  // namespace levin::train
