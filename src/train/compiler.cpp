#include "train/compiler.hpp"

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

const std::string& name_of(const Tensor& input) { return graph::node_of(input).attributes.name; }

std::int64_t working_bytes(const Compiled& program) {
  const graph::MemoryUse use = program.executable->memory();
  return use.temporary + use.outputs;
}

}  // namespace

nn::Split split_for(const graph::BackendTraits& traits, int parts) {
  return {.parts = parts, .replicas = traits.replicas, .tight = traits.prefers_tight_shapes};
}

Compiler::Compiler(graph::Backend& backend, Slots& slots, ProgramBuilder builder)
    : backend_(&backend), slots_(&slots), builder_(std::move(builder)) {}

std::vector<Launch> Compiler::launches(Purpose purpose, const PreparedBatch& batch) {
  std::vector<nn::BatchLayout> layouts;
  layouts.reserve(batch.parts.size());
  for (const PreparedBatch::Part& part : batch.parts) layouts.push_back(part.plan.layout);

  const std::lock_guard lock(mutex_);
  std::vector<Launch> launches = compile_all(purpose, layouts);
  if (std::all_of(launches.begin(), launches.end(),
                  [](const Launch& launch) { return launch.compiled->ready; })) {
    return launches;
  }
  check_memory(purpose, batch, launches);
  for (const Launch& launch : launches) make_ready(*launch.compiled);
  return launches;
}

std::vector<ParameterInfo> Compiler::summary() const {
  const std::lock_guard lock(mutex_);
  return builder_.summary();
}

int Compiler::compiles() const {
  const std::lock_guard lock(mutex_);
  return compiles_;
}

std::shared_ptr<Compiled> Compiler::compiled(ProgramKind kind, const nn::BatchLayout& layout) {
  Key key{kind, layout};
  auto found = programs_.find(key);
  if (found == programs_.end()) {
    BuiltProgram built = builder_.build(kind, layout);
    const std::vector<Tensor>& inputs = built.program.inputs;
    auto program = std::make_shared<Compiled>(Compiled{
        .kind = kind,
        .executable = backend_->compile(built.program),
        .names = std::move(built.names),
        .metrics = std::move(built.metrics),
        .slot_inputs = {inputs.begin() + static_cast<std::ptrdiff_t>(built.batch_inputs), inputs.end()}});
    ++compiles_;
    if (programs_.size() == kMostPrograms) {
      programs_.erase(std::min_element(programs_.begin(), programs_.end(), [](const auto& a, const auto& b) {
        return a.second->last_use < b.second->last_use;
      }));
    }
    found = programs_.emplace(std::move(key), std::move(program)).first;
  }
  found->second->last_use = ++uses_;
  return found->second;
}

std::vector<Launch> Compiler::compile_all(Purpose purpose, std::span<const nn::BatchLayout> layouts) {
  std::vector<Launch> launches;
  const auto for_each_part = [&](ProgramKind kind) {
    for (std::size_t part = 0; part < layouts.size(); ++part)
      launches.push_back({compiled(kind, layouts[part]), part});
  };
  if (purpose != Purpose::train) {
    for_each_part(purpose == Purpose::evaluate ? ProgramKind::evaluate : ProgramKind::predict);
  } else if (layouts.size() == 1) {
    for_each_part(ProgramKind::whole_step);
  } else {
    for_each_part(ProgramKind::loss_weights);
    for_each_part(ProgramKind::part_gradient);
    launches.push_back({compiled(ProgramKind::update, {})});
  }
  return launches;
}

std::int64_t Compiler::more_bytes_for(std::span<const Launch> launches) const {
  const bool shares_host_memory = backend_->traits().platform == "native";
  std::set<std::string_view> counted;
  std::int64_t slot_bytes = 0;
  std::int64_t working = working_bytes_;
  for (const Launch& launch : launches) {
    working = std::max(working, working_bytes(*launch.compiled));
    for (const Tensor& input : launch.compiled->slot_inputs) {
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

void Compiler::check_memory(Purpose purpose, const PreparedBatch& batch, std::span<const Launch> launches) {
  std::int64_t needed = more_bytes_for(launches);
  if (needed == 0) return;
  const std::optional<std::int64_t> free = backend_->free_memory();
  if (!free || needed <= *free) return;

  const graph::BackendTraits& traits = backend_->traits();
  const std::string problem =
      fmt::format("a batch of {} needs {} of memory{}, but {} is free", batch.examples, format_bytes(needed),
                  traits.replicas > 1 ? " on each device" : "", format_bytes(*free));
  const std::int64_t most_parts = divide_up(batch.examples, traits.replicas);
  for (std::int64_t parts = std::ssize(batch.parts); parts < most_parts;) {
    parts = std::min(2 * parts, most_parts);
    std::vector<nn::BatchLayout> layouts;
    for (nn::PartPlan& plan : nn::plan_parts(batch.contents, split_for(traits, static_cast<int>(parts)))) {
      layouts.push_back(std::move(plan.layout));
    }
    needed = more_bytes_for(compile_all(purpose, layouts));
    if (needed > *free) continue;
    if (purpose != Purpose::train) refuse("{}: use batches of {}", problem, divide_up(batch.examples, parts));
    refuse("{}: with --accumulate {} it needs {}, and gives the same result", problem, parts,
           format_bytes(needed));
  }
  refuse("{}, and even one example at a time needs {}: use a smaller model or shorter sequences", problem,
         format_bytes(needed));
}

void Compiler::make_ready(Compiled& program) {
  if (program.ready) return;
  program.slots.clear();
  for (const Tensor& input : program.slot_inputs) {
    const std::string& name = name_of(input);
    program.slots.push_back(&slots_->open(input, builder_.weight_in(name)));
    if (program.kind != ProgramKind::evaluate && program.kind != ProgramKind::predict)
      slots_->mark_state(name);
  }
  working_bytes_ = std::max(working_bytes_, working_bytes(program));
  program.ready = true;
}

}  // namespace levin::train
