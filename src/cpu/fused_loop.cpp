#include "cpu/fused_loop.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "cpu/simd/product.hpp"
#include "graph/internal_ops.hpp"

namespace levin::cpu {
namespace {

using graph::Op;
using simd::kWidestVector;

constexpr std::int64_t kBlock = 512;
constexpr std::int64_t kShortestRow = 256;
// The extra line keeps the same element of different registers out of one cache set.
constexpr std::int64_t kRegisterLanes = kBlock + kWidestVector;

bool fills_lane(DType dtype) { return dtype != DType::bf16 && dtype != DType::boolean; }

void read_lanes(DType dtype, const std::byte* array, std::int64_t first, std::int64_t count,
                std::uint32_t* lanes) {
  if (dtype == DType::bf16) {
    simd::widen_bf16(reinterpret_cast<const std::uint16_t*>(array) + first, count,
                     reinterpret_cast<float*>(lanes));
  } else if (dtype == DType::boolean) {
    std::copy_n(reinterpret_cast<const std::uint8_t*>(array) + first, count, lanes);
  } else {
    std::memcpy(lanes, array + first * 4, count * 4);
  }
}

void write_lanes(DType dtype, const std::uint32_t* lanes, std::int64_t first, std::int64_t count,
                 std::byte* array) {
  if (dtype == DType::bf16) {
    simd::narrow_bf16(reinterpret_cast<const float*>(lanes), count,
                      reinterpret_cast<std::uint16_t*>(array) + first);
  } else if (dtype == DType::boolean) {
    std::copy_n(lanes, count, reinterpret_cast<std::uint8_t*>(array) + first);
  } else {
    std::memcpy(array + first * 4, lanes, count * 4);
  }
}

std::uint32_t lane_bits(double value, DType dtype) {
  if (dtype == DType::f32 || dtype == DType::bf16)
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
}

}  // namespace

class FusedLoop::Builder {
 public:
  Builder(const Stage& stage, FusedLoop& loop, std::vector<OperandView>& sources)
      : loop_(loop), sources_(sources), first_read_(stage.operation ? stage.operation->operands.size() : 0) {
    for (const auto& node : stage.loop) {
      for (const Tensor& operand : operands_of(node)) ++uses_left_[graph::id_of(stored_value(operand))];
    }
    for (const Tensor& result : stage.loop_results) made_at_[graph::id_of(result)] = 0;
    for (const auto& node : stage.loop) add_instruction(node);
    std::size_t array = stage.operation ? 1 : 0;
    for (const Tensor& result : stage.loop_results) add_store(result, array++);
  }

 private:
  void add_store(const Tensor& result, std::size_t array) {
    const std::size_t made_at = made_at_.at(graph::id_of(result));
    const simd::Instruction& instruction = loop_.instructions_[made_at];
    Store store{{instruction.result, array, result.dtype()}, {}, instruction.narrows};
    for (const Transfer& source : loop_.loads_) {
      if (last_read_.at(source.reg) > made_at) store.later_reads.push_back(source.array);
    }
    loop_.stores_.push_back(std::move(store));
  }

  // A splat or broadcast that must be stored is a copy of its own view.
  static std::vector<Tensor> operands_of(const graph::NodePtr& node) {
    return is_elementwise(node->op) ? node->operands : graph::results_of(node);
  }

  void add_instruction(const graph::NodePtr& node) {
    const std::vector<Tensor> operands = operands_of(node);
    simd::Instruction instruction{is_elementwise(node->op) ? node->op : Op::convert, operands[0].dtype(),
                                  node->results[0].dtype};
    const double value = node->attributes.value;
    if (node->op == Op::shift_right) instruction.integer = static_cast<std::uint32_t>(value);
    if (node->op == Op::dropout) {
      instruction.integer = graph::dropout_threshold(value);
      instruction.scale = static_cast<float>(1 / (1 - value));
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      instruction.operands[i] = register_for(operands[i]);
      last_read_[instruction.operands[i]] = loop_.instructions_.size();
    }
    const graph::ValueId id{node->serial, 0};
    const auto stored = made_at_.find(id);
    if (free_.empty() || stored != made_at_.end()) free_.push_back(loop_.register_count_++);
    instruction.result = computed_[id] = free_.back();
    free_.pop_back();
    if (stored != made_at_.end()) {  // Its register is its alone, since that may be its array.
      stored->second = loop_.instructions_.size();
      instruction.narrows = node->op == Op::convert && instruction.result_type == DType::bf16 &&
                            instruction.operand_type == DType::f32 && uses_left_[id] == 0;
      ++uses_left_[id];
    }
    loop_.instructions_.push_back(instruction);
    loop_.size_ = operands[0].size();
  }

  int register_for(const Tensor& operand) {
    const graph::ValueId id = graph::id_of(stored_value(operand));
    if (const auto found = computed_.find(id); found != computed_.end()) {
      if (--uses_left_[id] == 0) free_.push_back(found->second);
      return found->second;
    }
    const OperandView view = view_of(operand);
    const auto [place, is_new] =
        loaded_.try_emplace({graph::id_of(view.source), view.repeat}, loop_.register_count_);
    if (is_new) add_source(view, loop_.register_count_++);
    return place->second;
  }

  void add_source(const OperandView& view, int reg) {
    const graph::Node& node = graph::node_of(view.source);
    if (node.op == Op::splat) {
      return loop_.constants_.push_back({reg, lane_bits(node.attributes.value, view.source.dtype())});
    }
    const Transfer transfer{reg, first_read_ + sources_.size(), view.source.dtype(), view.repeat,
                            view.period};
    (view.is_broadcast && view.period == 1 ? loop_.scalars_ : loop_.loads_).push_back(transfer);
    const std::int64_t row = view.repeat > 1 ? view.repeat : view.period;
    if (view.is_broadcast && view.period > 1 && row >= kShortestRow && row % kWidestVector == 0) loop_.row_ = row;
    sources_.push_back(view);
  }

  FusedLoop& loop_;
  std::vector<OperandView>& sources_;
  std::size_t first_read_;
  std::map<graph::ValueId, int> uses_left_;
  std::map<graph::ValueId, int> computed_;
  std::map<graph::ValueId, std::size_t> made_at_;  // The instruction of each stored value.
  std::map<int, std::size_t> last_read_;           // That of each register.
  std::map<std::pair<graph::ValueId, std::int64_t>, int> loaded_;
  std::vector<int> free_;
};

FusedLoop::FusedLoop(const Stage& stage, std::vector<OperandView>& sources) {
  const Builder builder(stage, *this, sources);
}

// Scratch space holds the table of registers, then lanes for each.
std::int64_t FusedLoop::scratch_bytes() const { return register_count_ * (kCacheLine + kRegisterLanes * 4); }

std::uint32_t* FusedLoop::own_lanes(std::byte* scratch, int reg) const {
  return reinterpret_cast<std::uint32_t*>(scratch + register_count_ * kCacheLine) + reg * kRegisterLanes;
}

void FusedLoop::prepare(const Call& call, std::byte* scratch) const {
  auto* registers = reinterpret_cast<simd::Register*>(scratch);
  for (int reg = 0; reg < register_count_; ++reg) registers[reg] = {own_lanes(scratch, reg)};
  const auto set_scalar = [&](int reg, std::uint32_t bits) {
    simd::fill(bits, kWidestVector, registers[reg].lanes);
    registers[reg].index_mask = 0;
  };
  for (const auto& [reg, bits] : constants_) set_scalar(reg, bits);
  for (const Transfer& scalar : scalars_) {
    std::uint32_t bits = 0;
    read_lanes(scalar.dtype, call.reads[scalar.array], 0, 1, &bits);
    set_scalar(scalar.reg, bits);
  }
}

void FusedLoop::load(const Transfer& transfer, const std::byte* array, std::int64_t first, std::int64_t count,
                     std::byte* scratch) const {
  const auto [reg, place, dtype, repeat, period] = transfer;
  auto& [lanes, index_mask] = reinterpret_cast<simd::Register*>(scratch)[reg];
  std::int64_t index = repeat == 1 ? first : first / repeat;
  std::int64_t repeats_left = (index + 1) * repeat - first;
  if (index >= period) index %= period;
  if (repeat == 1 && fills_lane(dtype) && index + round_up(count, kWidestVector) <= period) {
    // Sources are only read, so the array itself can serve as the register.
    lanes = const_cast<std::uint32_t*>(reinterpret_cast<const std::uint32_t*>(array)) + index;
    return;
  }
  lanes = own_lanes(scratch, reg);
  index_mask = repeat > 1 && count <= repeats_left ? 0 : -1;
  if (index_mask == 0) {
    read_lanes(dtype, array, index, 1, lanes);
    return simd::fill(lanes[0], kWidestVector, lanes);
  }
  for (std::int64_t done = 0; done < count; repeats_left = repeat) {
    const std::int64_t run = std::min(count - done, repeat == 1 ? period - index : repeats_left);
    const std::int64_t distinct = repeat == 1 ? run : 1;
    read_lanes(dtype, array, index, distinct, lanes + done);
    if (repeat > 1) simd::fill(lanes[done], run, lanes + done);
    done += run;
    index = index + distinct == period ? 0 : index + distinct;
  }
}

void FusedLoop::aim(const Store& store, const Call& call, std::int64_t first, std::int64_t count,
                    std::byte* scratch) const {
  const auto [reg, place, dtype, repeat, period] = store.transfer;
  std::byte* array = call.writes[place];
  const bool is_direct = (fills_lane(dtype) || store.is_narrow) && count % kWidestVector == 0 &&
                         std::ranges::none_of(store.later_reads, [&](std::size_t read) { return call.reads[read] == array; });
  reinterpret_cast<simd::Register*>(scratch)[reg].lanes =
      is_direct ? reinterpret_cast<std::uint32_t*>(array + first * (store.is_narrow ? 2 : 4)) : own_lanes(scratch, reg);
}

void FusedLoop::run(const Call& call, std::byte* scratch, std::int64_t first, std::int64_t count) const {
  const auto* registers = reinterpret_cast<const simd::Register*>(scratch);
  for (std::int64_t last = first + count, length = 0; first < last; first += length) {
    length = std::min({kBlock, last - first, row_ > 0 ? row_ - first % row_ : kBlock});
    for (const Store& store : stores_) aim(store, call, first, length, scratch);
    std::array<const std::uint32_t*, 8> upcoming{};
    std::size_t streams = 0;
    for (const Transfer& source : loads_) {
      load(source, call.reads[source.array], first, length, scratch);
      if (source.period == size_ && fills_lane(source.dtype) && first + length < last &&
          streams < upcoming.size())
        upcoming[streams++] = call.read<std::uint32_t>(source.array) + first + length;
    }
    simd::execute(instructions_, registers, round_up(length, kWidestVector),
                  std::span(upcoming).first(streams));
    for (const auto& [result, later_reads, is_narrow] : stores_) {
      const std::uint32_t* lanes = registers[result.reg].lanes;
      if (lanes != own_lanes(scratch, result.reg)) continue;
      if (is_narrow) std::memcpy(call.writes[result.array] + 2 * first, lanes, 2 * length);
      if (!is_narrow) write_lanes(result.dtype, lanes, first, length, call.writes[result.array]);
    }
  }
}

void FusedLoop::run_block(const Call& call, std::byte* scratch, std::int64_t corner, const Block& block) const {
  if (empty()) return;
  if (block.width == block.row_stride) return run(call, scratch, corner, block.rows * block.width);
  for (std::int64_t row = 0; row < block.rows; ++row) run(call, scratch, corner + row * block.row_stride, block.width);
}

Kernel loop_kernel(const FusedLoop& given) {
  const auto loop = std::make_shared<const FusedLoop>(given);
  const auto run = [loop](const Call& call) {
    call.for_ranges(divide_up(loop->size(), kBlock), kBlock,
                    [&](std::int64_t first, std::int64_t last, std::byte* scratch) {
                      loop->prepare(call, scratch);
                      loop->run(call, scratch, first * kBlock,
                                std::min(loop->size(), last * kBlock) - first * kBlock);
                    });
  };
  const auto run_rows = [loop](const Call& call, std::byte* scratch, const RowRange& rows) {
    const std::int64_t width = loop->size() / rows.total;
    loop->prepare(call, scratch);
    loop->run(call, scratch, rows.first * width, rows.count * width);
  };
  return {.run = run, .thread_scratch = loop->scratch_bytes(), .run_rows = run_rows};
}

}  // namespace levin::cpu
