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
      : loop_(loop), sources_(sources), first_read_(stage.operation ? 2 : 0) {
    for (const auto& node : stage.loop) {
      for (const Tensor& operand : operands_of(node)) ++uses_left_[graph::id_of(stored_value(operand))];
    }
    for (const Tensor& result : stage.loop_results) ++uses_left_[graph::id_of(result)];
    for (const auto& node : stage.loop) add_instruction(node);
    std::size_t array = stage.operation ? 1 : 0;
    for (const Tensor& result : stage.loop_results) {
      loop_.stores_.push_back({computed_.at(graph::id_of(result)), array++, result.dtype()});
    }
  }

 private:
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
    for (std::size_t i = 0; i < operands.size(); ++i) instruction.operands[i] = register_for(operands[i]);
    if (free_.empty()) free_.push_back(loop_.register_count_++);
    instruction.result = computed_[{node->serial, 0}] = free_.back();
    free_.pop_back();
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
    sources_.push_back(view);
  }

  FusedLoop& loop_;
  std::vector<OperandView>& sources_;
  std::size_t first_read_;
  std::map<graph::ValueId, int> uses_left_;
  std::map<graph::ValueId, int> computed_;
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
  std::uint32_t*& lanes = reinterpret_cast<simd::Register*>(scratch)[reg].lanes;
  std::int64_t index = repeat == 1 ? first : first / repeat;
  std::int64_t repeats_left = (index + 1) * repeat - first;
  if (index >= period) index %= period;
  if (repeat == 1 && fills_lane(dtype) && index + round_up(count, kWidestVector) <= period) {
    // Sources are only read, so the array itself can serve as the register.
    lanes = const_cast<std::uint32_t*>(reinterpret_cast<const std::uint32_t*>(array)) + index;
    return;
  }
  lanes = own_lanes(scratch, reg);
  for (std::int64_t done = 0; done < count; repeats_left = repeat) {
    const std::int64_t run = std::min(count - done, repeat == 1 ? period - index : repeats_left);
    const std::int64_t distinct = repeat == 1 ? run : 1;
    read_lanes(dtype, array, index, distinct, lanes + done);
    if (repeat > 1) simd::fill(lanes[done], run, lanes + done);
    done += run;
    index = index + distinct == period ? 0 : index + distinct;
  }
}

void FusedLoop::run(const Call& call, std::byte* scratch, std::int64_t first, std::int64_t count) const {
  const auto* registers = reinterpret_cast<const simd::Register*>(scratch);
  for (const std::int64_t last = first + count; first < last; first += kBlock) {
    const std::int64_t length = std::min(kBlock, last - first);
    std::array<const std::uint32_t*, 8> upcoming{};
    std::size_t streams = 0;
    for (const Transfer& source : loads_) {
      load(source, call.reads[source.array], first, length, scratch);
      if (source.period == size_ && fills_lane(source.dtype) && first + kBlock < last &&
          streams < upcoming.size())
        upcoming[streams++] = call.read<std::uint32_t>(source.array) + first + kBlock;
    }
    simd::execute(instructions_, registers, round_up(length, kWidestVector),
                  std::span(upcoming).first(streams));
    for (const Transfer& result : stores_) {
      write_lanes(result.dtype, registers[result.reg].lanes, first, length, call.writes[result.array]);
    }
  }
}

Kernel loop_kernel(const FusedLoop& loop) {
  const auto run = [loop](const Call& call) {
    call.for_ranges(divide_up(loop.size(), kBlock), kBlock,
                    [&](std::int64_t first, std::int64_t last, std::byte* scratch) {
                      loop.prepare(call, scratch);
                      loop.run(call, scratch, first * kBlock,
                               std::min(loop.size(), last * kBlock) - first * kBlock);
                    });
  };
  return {.run = run, .thread_scratch = loop.scratch_bytes()};
}

}  // namespace levin::cpu
