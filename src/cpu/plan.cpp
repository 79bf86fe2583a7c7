#include "cpu/plan.hpp"

#include <map>
#include <optional>

#include "core/fail.hpp"
#include "cpu/arena.hpp"
#include "cpu/chain.hpp"
#include "cpu/rewrites.hpp"

namespace levin::cpu {
namespace {

using graph::id_of;
using graph::node_of;
using graph::Op;
using graph::ValueId;
using Space = Location::Space;

Kernel kernel_for(const StageIo& io, int threads, int replica) {
  if (!io.links.empty()) {
    std::vector<Kernel> links;
    links.reserve(io.links.size());
    for (const StageIo& link : io.links) links.push_back(kernel_for(link, threads, replica));
    return chain_kernel(io, std::move(links), threads);
  }
  if (!io.stage.operation) return loop_kernel(io.loop);
  const graph::Node& node = *io.stage.operation;
  switch (node.op) {
    case Op::iota: return iota_kernel(node);
    case Op::broadcast:
    case Op::transpose:
    case Op::slice: return strided_copy_kernel(node);
    case Op::concatenate: return concatenate_kernel(node);
    case Op::take: return take_kernel(node);
    case Op::scatter_add: return scatter_add_kernel(node);
    case Op::reduce_sum:
    case Op::reduce_max:
    case Op::sum_of_squares: return reduce_kernel(node, threads);
    case Op::matmul:
    case Op::int8_matmul:
      return packed_input_of(node.operands[1]) != nullptr ? packed_product_kernel(node, io.loop, threads)
                                                          : matmul_kernel(node, io.loop, threads);
    case Op::convolution:
    case Op::convolution_input_gradient:
    case Op::convolution_weight_gradient: return convolution_kernel(node, io.loop, threads);
    case Op::max_pool:
    case Op::max_pool_gradient: return max_pool_kernel(node);
    case Op::lstm:
    case Op::lstm_gradient: return lstm_kernel(node);
    case Op::top_indices: return top_indices_kernel(node);
    case Op::quantize: return quantize_kernel(node);
    case Op::all_reduce:
    case Op::reduce_scatter:
    case Op::all_gather: return collective_kernel(node, replica);
    case Op::layer_norm: return layer_norm_kernel(node);
    case Op::layer_norm_gradient: return layer_norm_gradient_kernel(node, threads);
    case Op::attention:
    case Op::attention_gradient: return attention_kernel(node);
    case Op::linear_cross_entropy:
    case Op::linear_cross_entropy_gradient: return linear_cross_entropy_kernel(node, threads);
    default: fail("the CPU has no kernel for {}", name_of(node.op));
  }
}

std::string name_for(const StageIo& io) {
  if (!io.stage.operation) return io.links.empty() ? "elementwise" : "chain";
  const graph::Node& node = *io.stage.operation;
  const bool bf16_product = node.op == Op::matmul && node.operands[0].dtype() == DType::bf16;
  return bf16_product ? "matmul_bf16" : std::string(name_of(node.op));
}

workers::Collective collective_of(Op op) {
  if (op == Op::all_reduce) return workers::Collective::all_reduce;
  return op == Op::all_gather ? workers::Collective::all_gather : workers::Collective::reduce_scatter;
}

class Planner {
 public:
  Planner(const graph::Program& program, int threads, int replica, int replicas)
      : program_(program), threads_(threads), replica_(replica), replicas_(replicas) {
    for (Stage& stage : schedule(program.roots())) stages_.emplace_back(std::move(stage));
    stages_ = join_chains(std::move(stages_), program.roots(), threads);
    for (int time = 0; time < std::ssize(stages_); ++time) {
      for (const Tensor& value : stages_[time].reads) last_read_[id_of(value)] = time;
    }
    for (const Tensor& root : program.roots())
      last_read_[id_of(stored_value(root))] = static_cast<int>(stages_.size());
    for (const auto& [input, value] : program.updates) updated_input_[id_of(stored_value(value))] = input;
    for (const Tensor& input : program.inputs) {
      locations_[id_of(input)] = {Space::input, std::ssize(plan_.input_types)};
      plan_.input_types.push_back(graph::type_of(input));
    }
  }

  ExecutionPlan finish() && {
    plan_.launches.reserve(stages_.size());
    for (int time = 0; time < std::ssize(stages_); ++time) add_launch(stages_[time], time);
    for (const Tensor& output : program_.outputs) {
      plan_.outputs.push_back(locate(stored_value(output)));
      plan_.output_types.push_back(graph::type_of(output));
    }
    for (const auto& [input, value] : program_.updates)
      plan_.updates.push_back({input, locate(stored_value(value))});
    replace_blocks_by_offsets();
    return std::move(plan_);
  }

 private:
  // Until the end, a location in the arena holds the index of a block.
  Location new_block(std::int64_t size, int time) {
    blocks_.push_back({size, time, time});
    return {Space::arena, std::ssize(blocks_) - 1};
  }

  Location locate(const Tensor& value) {
    if (node_of(value).op == Op::literal && !locations_.contains(id_of(value))) {
      locations_[id_of(value)] = {Space::literal, std::ssize(plan_.literals)};
      plan_.literals.push_back(node_of(value).attributes.literal);
    }
    if (const PackedInput* form = packed_input_of(value)) {
      auto known = std::ranges::find(plan_.packed, *form);
      if (known == plan_.packed.end()) known = plan_.packed.insert(known, *form);
      return {Space::packed, known - plan_.packed.begin()};
    }
    return locations_.at(id_of(value));
  }

  int last_read(const Tensor& value) const {
    const auto found = last_read_.find(id_of(value));
    return found == last_read_.end() ? -1 : found->second;
  }

  // The input that `value` updates, if the loop can write it there at once.
  std::optional<Location> place_in_input(const StageIo& io, const Tensor& value, int time) const {
    const auto update = updated_input_.find(id_of(value));
    if (update == updated_input_.end() || !is_elementwise(node_of(value).op)) return std::nullopt;
    const Tensor& old = program_.inputs[update->second];
    if (last_read(old) > time || !io.loop_may_overwrite(old)) return std::nullopt;
    return Location{Space::input, update->second};
  }

  // The block of a value that ends here, and that the kernel can turn into `value` element by element.
  std::optional<Location> place_in_operand(const StageIo& io, const Tensor& value, int time) {
    std::vector<Tensor> candidates;
    const Op op = node_of(value).op;
    if (is_collective(op) || (op == Op::scatter_add && id_of(io.reads[0]) != id_of(io.reads[2]))) {
      candidates.push_back(io.reads[0]);
    } else if (is_elementwise(op)) {
      for (const OperandView& view : io.loop_sources) {
        if (io.loop_may_overwrite(view.source)) candidates.push_back(view.source);
      }
    }
    for (const Tensor& old : candidates) {
      const Location place = locate(old);
      if (place.space == Space::arena && blocks_[place.index].last == time &&
          blocks_[place.index].size == graph::type_of(value).byte_size()) {
        return place;
      }
    }
    return std::nullopt;
  }

  void add_launch(const StageIo& io, int time) {
    for (const Tensor& value : io.writes) {
      std::optional<Location> place = place_in_input(io, value, time);
      if (!place) place = place_in_operand(io, value, time);
      if (!place) place = new_block(graph::type_of(value).byte_size(), time);
      if (place->space == Space::arena) blocks_[place->index].last = std::max(time, last_read(value));
      locations_[id_of(value)] = *place;
    }
    if (std::ranges::all_of(io.writes, [](const Tensor& value) { return value.size() == 0; })) return;
    KernelLaunch launch{name_for(io), kernel_for(io, threads_, replica_)};
    for (const Tensor& value : io.reads) launch.reads.push_back(locate(value));
    for (const Tensor& value : io.writes) launch.writes.push_back(locate(value));
    launch.shared_scratch = new_block(launch.kernel.shared_scratch, time);
    plan_.thread_scratch = std::max(plan_.thread_scratch, round_up(launch.kernel.thread_scratch, kCacheLine));
    if (replicas_ > 1) note_collectives(io, launch);
    plan_.launches.push_back(std::move(launch));
  }

  void note_collectives(const StageIo& io, KernelLaunch& launch) {
    for (const Tensor& value : io.reads) {
      if (const auto found = collectives_.find(id_of(value)); found != collectives_.end())
        launch.collectives_needed = std::max(launch.collectives_needed, found->second + 1);
    }
    if (!io.stage.operation || !is_collective(io.stage.operation->op)) return;
    const Op op = io.stage.operation->op;
    launch.collective = collective_of(op);
    launch.collective_count = io.writes[0].size() / (op == Op::all_reduce ? 1 : replicas_);
    collectives_.emplace(id_of(io.writes[0]), collectives_.size());
  }

  void replace_blocks_by_offsets() {
    const std::int64_t start = plan_.thread_scratch * threads_;
    plan_.arena_size = start + place_blocks(blocks_);
    const auto replace = [&](Location& location) {
      if (location.space == Space::arena) location.index = start + blocks_[location.index].offset;
    };
    for (KernelLaunch& launch : plan_.launches) {
      std::ranges::for_each(launch.reads, replace);
      std::ranges::for_each(launch.writes, replace);
      replace(launch.shared_scratch);
    }
    std::ranges::for_each(plan_.outputs, replace);
    for (ExecutionPlan::Update& update : plan_.updates) replace(update.value);
  }

  const graph::Program& program_;
  int threads_;
  int replica_;
  int replicas_;
  std::map<ValueId, std::size_t> collectives_;  // Their places in the order of starting.
  std::vector<StageIo> stages_;
  std::map<ValueId, int> last_read_;
  std::map<ValueId, int> updated_input_;
  std::map<ValueId, Location> locations_;
  std::vector<Block> blocks_;
  ExecutionPlan plan_;
};

}  // namespace

ExecutionPlan make_plan(const graph::Program& program, int threads, int replica, int replicas) {
  program.validate();
  const graph::Program simple = suited_to_kernels(program, replicas);
  return Planner(simple, threads, replica, replicas).finish();
}

}  // namespace levin::cpu
