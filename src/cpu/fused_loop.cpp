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

// The lanes of a tile: as many as keep all its registers in the first-level cache.
constexpr std::int64_t kCachedLanes = 6 << 10;
constexpr std::int64_t kLeastTile = 512;
constexpr std::int64_t kMostTile = 2048;

// A row so short, as that of an image's channels, is read in a ring. Tiles can then have longer ones.
bool is_ring(std::int64_t period) {
  return period == kWidestVector || period == 2 * kWidestVector || period == 4 * kWidestVector;
}

bool fills_lane(DType dtype) { return size_of(dtype) == 4; }

void read_lanes(DType dtype, const std::byte* array, std::int64_t first, std::int64_t count,
                std::uint32_t* lanes) {
  if (dtype == DType::bf16) {
    simd::widen_bf16(reinterpret_cast<const std::uint16_t*>(array) + first, count,
                     reinterpret_cast<float*>(lanes));
  } else if (dtype == DType::f16) {
    const auto* from = reinterpret_cast<const std::uint16_t*>(array) + first;
    std::transform(from, from + count, reinterpret_cast<float*>(lanes), from_f16);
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
  } else if (dtype == DType::f16) {
    const auto* from = reinterpret_cast<const float*>(lanes);
    std::transform(from, from + count, reinterpret_cast<std::uint16_t*>(array) + first, to_f16);
  } else if (dtype == DType::boolean) {
    std::copy_n(lanes, count, reinterpret_cast<std::uint8_t*>(array) + first);
  } else {
    std::memcpy(array + first * 4, lanes, count * 4);
  }
}

// Element `i` is `array[i / repeat % period]`.
void read_repeated(DType dtype, const std::byte* array, std::int64_t repeat, std::int64_t period,
                   std::int64_t first, std::span<std::uint32_t> lanes) {
  std::int64_t index = first / repeat % period;
  std::int64_t repeats_left = repeat - first % repeat;
  for (std::int64_t done = 0; done < std::ssize(lanes); repeats_left = repeat) {
    const std::int64_t run = std::min(std::ssize(lanes) - done, repeat == 1 ? period - index : repeats_left);
    const std::int64_t distinct = repeat == 1 ? run : 1;
    read_lanes(dtype, array, index, distinct, &lanes[done]);
    if (repeat > 1) simd::fill(lanes[done], run, &lanes[done]);
    done += run;
    index = index + distinct == period ? 0 : index + distinct;
  }
}

std::uint32_t lane_bits(double value, DType dtype) {
  if (graph::is_float(dtype)) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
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
    instruction.coarse = node->attributes.coarse;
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
    if (view.is_broadcast && view.period > 1 && row % kWidestVector == 0)
      loop_.row_ = view.repeat == 1 && is_ring(row) ? kLeastTile : row;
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

FusedLoop::FusedLoop(const Stage& stage, std::vector<OperandView>& sources)
    : follows_product_(stage.operation != nullptr) {
  const Builder builder(stage, *this, sources);
  const std::int64_t vectors =
      std::max<std::int64_t>(register_count_ - std::ssize(constants_) - std::ssize(scalars_), 1);
  tile_lanes_ = std::clamp(kCachedLanes / vectors / kLeastTile * kLeastTile, kLeastTile, kMostTile);
}

// Scratch space holds the table of registers, then lanes for each. An extra line keeps the same lane of
// different registers out of one cache set.
std::int64_t FusedLoop::scratch_bytes() const { return register_count_ * (2 * kCacheLine + tile_lanes_ * 4); }

std::uint32_t* FusedLoop::own_lanes(std::byte* scratch, int reg) const {
  return reinterpret_cast<std::uint32_t*>(scratch + register_count_ * kCacheLine) +
         reg * (tile_lanes_ + kWidestVector);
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

simd::Register FusedLoop::load(const Transfer& source, const std::byte* array, const Tile& tile,
                               std::byte* scratch) const {
  const auto [reg, place, dtype, repeat, period] = source;
  if (repeat == 1 && fills_lane(dtype)) {
    // Sources are only read, so the array itself can serve as the register.
    auto* lanes = const_cast<std::uint32_t*>(reinterpret_cast<const std::uint32_t*>(array));
    const std::int64_t index = tile.corner < period ? tile.corner : tile.corner % period;
    if (index + (tile.rows - 1) * tile.row_stride + tile.pitch <= period)
      return {lanes + index, -1, tile.row_stride};
    if (is_ring(period) && index == 0 && tile.row_stride % period == 0) return {lanes, period - 1, 0};
    if (tile.row_stride == period && index + tile.pitch <= period) return {lanes + index, -1, 0};
  }
  const bool is_by_row =
      repeat > 1 && tile.row_stride == repeat && tile.corner % repeat + tile.width <= repeat;
  std::uint32_t* lanes = own_lanes(scratch, reg);
  if (repeat > 1 && tile.corner % repeat + (tile.rows - 1) * tile.row_stride + tile.width <= repeat) {
    read_repeated(dtype, array, repeat, period, tile.corner, {lanes, 1});
    simd::fill(lanes[0], kWidestVector, lanes);
    return {lanes, 0, 0};
  }
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    read_repeated(dtype, array, repeat, period, tile.corner + row * tile.row_stride,
                  {lanes + row * tile.pitch,
                   static_cast<std::size_t>(is_by_row ? std::min(tile.width, kWidestVector) : tile.width)});
  }
  return {lanes, is_by_row ? 0 : -1, tile.pitch};
}

// The next tile starts `to_next` elements on, or there is none and that is 0.
void FusedLoop::run_tile(const Call& call, std::byte* scratch, const Tile& tile, std::int64_t to_next) const {
  auto* registers = reinterpret_cast<simd::Register*>(scratch);
  std::array<simd::Upcoming, 8> upcoming;
  std::size_t streams = 0;
  for (const Transfer& source : loads_) {
    const std::byte* array = call.reads[source.array];
    registers[source.reg] = load(source, array, tile, scratch);
    if (to_next > 0 && source.period == size_ && fills_lane(source.dtype) && streams < upcoming.size() &&
        (!follows_product_ || array != call.writes[0]))
      upcoming[streams++] = {array + 4 * (tile.corner + to_next), 4 * tile.row_stride, 4 * tile.width};
  }
  for (const simd::Instruction& instruction : instructions_)
    registers[instruction.result].row_stride = tile.pitch;
  for (const auto& [result, later_reads, is_narrow] : stores_) {
    std::byte* array = call.writes[result.array];
    const bool is_direct =
        (fills_lane(result.dtype) || is_narrow) && tile.width == tile.pitch &&
        std::ranges::none_of(later_reads, [&](std::size_t read) { return call.reads[read] == array; });
    registers[result.reg] = {own_lanes(scratch, result.reg), -1, tile.pitch};
    if (is_direct)
      registers[result.reg] = {reinterpret_cast<std::uint32_t*>(array + tile.corner * (is_narrow ? 2 : 4)),
                               -1, tile.row_stride};
  }
  simd::execute(instructions_, registers, tile.rows, tile.pitch, std::span(upcoming).first(streams));
  for (const auto& [result, later_reads, is_narrow] : stores_) {
    const std::uint32_t* lanes = registers[result.reg].lanes;
    for (std::int64_t row = 0; lanes == own_lanes(scratch, result.reg) && row < tile.rows; ++row) {
      const std::int64_t first = tile.corner + row * tile.row_stride;
      std::byte* array = call.writes[result.array];
      if (is_narrow) std::memcpy(array + 2 * first, lanes + row * tile.pitch / 2, 2 * tile.width);
      if (!is_narrow) write_lanes(result.dtype, lanes + row * tile.pitch, first, tile.width, array);
    }
  }
}

void FusedLoop::run_rows(const Call& call, std::byte* scratch, std::int64_t corner,
                         const Block& block) const {
  const std::int64_t width = part_size(block.width, divide_up(block.width, tile_lanes_), kWidestVector);
  const std::int64_t height = tile_lanes_ / width;
  const bool fetches = call.pool != nullptr;
  for (std::int64_t row = 0; row < block.rows; row += height) {
    const std::int64_t rows = std::min(height, block.rows - row);
    for (std::int64_t column = 0; column < block.width; column += width) {
      const std::int64_t count = std::min(width, block.width - column);
      const std::int64_t to_next = column + width < block.width ? width
                                   : row + height < block.rows  ? height * block.row_stride - column
                                                                : 0;
      run_tile(call, scratch,
               {{rows, count, block.row_stride},
                corner + row * block.row_stride + column,
                round_up(count, kWidestVector)},
               fetches ? to_next : 0);
    }
  }
}

void FusedLoop::run(const Call& call, std::byte* scratch, std::int64_t first, std::int64_t count) const {
  while (count > 0) {
    const std::int64_t width = row_ > 0 ? std::min(count, row_ - first % row_) : count;
    const std::int64_t rows = width == row_ ? count / row_ : 1;
    run_rows(call, scratch, first, {rows, width, row_});
    first += rows * width;
    count -= rows * width;
  }
}

void FusedLoop::run_block(const Call& call, std::byte* scratch, std::int64_t corner,
                          const Block& block) const {
  if (empty()) return;
  block.width == block.row_stride ? run(call, scratch, corner, block.rows * block.width)
                                  : run_rows(call, scratch, corner, block);
}

Kernel loop_kernel(const FusedLoop& loop) {
  const auto kept = std::make_shared<const FusedLoop>(loop);
  const auto run = [kept](const Call& call) {
    call.for_ranges(divide_up(kept->size(), kLeastTile), kLeastTile,
                    [&](std::int64_t first, std::int64_t last, std::byte* scratch) {
                      kept->prepare(call, scratch);
                      kept->run(call, scratch, first * kLeastTile,
                                std::min(kept->size(), last * kLeastTile) - first * kLeastTile);
                    });
  };
  const auto run_rows = [kept](const Call& call, std::byte* scratch, const RowRange& rows) {
    const std::int64_t width = kept->size() / rows.total;
    kept->prepare(call, scratch);
    kept->run(call, scratch, rows.first * width, rows.count * width);
  };
  return {.run = run, .thread_scratch = kept->scratch_bytes(), .run_rows = run_rows};
}

}  // namespace levin::cpu
