#pragma once

#include <cstdint>
#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/schedule.hpp"
#include "cpu/simd/elementwise.hpp"

namespace levin::cpu {

/// The elementwise operations of a stage as one pass over memory. It goes block by block, and keeps what lies
/// between the operations in the first-level cache.
class FusedLoop {
 public:
  /// Lists what the loop reads in `sources`, in the order in which a call passes it. The loop itself holds no
  /// tensor, which would keep the whole graph alive.
  FusedLoop(const Stage& stage, std::vector<OperandView>& sources);

  bool empty() const { return stores_.empty(); }
  std::int64_t size() const { return size_; }
  std::int64_t scratch_bytes() const;

  /// Sets up a thread's scratch space for calls of `run`.
  void prepare(const Call& call, std::byte* scratch) const;

  /// Computes the elements [first, first + count). A result may be in the place of a source that is not
  /// broadcast.
  void run(const Call& call, std::byte* scratch, std::int64_t first, std::int64_t count) const;

  struct Block {
    std::int64_t rows;
    std::int64_t width;
    std::int64_t row_stride;
  };

  /// The same for a rectangle whose first element is `corner`.
  void run_block(const Call& call, std::byte* scratch, std::int64_t corner, const Block& block) const;

 private:
  class Builder;

  /// Between a register, and the place of an array among the call's reads or writes.
  struct Transfer {
    int reg = 0;
    std::size_t array = 0;
    DType dtype = DType::f32;
    std::int64_t repeat = 1;
    std::int64_t period = 1;
  };

  struct Store {
    Transfer transfer;
    /// The reads that are still needed after the result is made. Unless it is in the place of one, it goes
    /// straight to its array.
    std::vector<std::size_t> later_reads;
    bool is_narrow = false;  ///< Its register holds `bf16` values side by side.
  };

  struct Constant {
    int reg = 0;
    std::uint32_t bits = 0;
  };

  /// A block that fits in the registers.
  struct Tile : Block {
    std::int64_t corner;
    std::int64_t pitch;  ///< Of its rows in a register.
  };

  void run_rows(const Call& call, std::byte* scratch, std::int64_t corner, const Block& block) const;
  void run_tile(const Call& call, std::byte* scratch, const Tile& tile, std::int64_t to_next) const;
  simd::Register load(const Transfer& source, const std::byte* array, const Tile& tile,
                      std::byte* scratch) const;
  std::uint32_t* own_lanes(std::byte* scratch, int reg) const;

  bool follows_product_;
  std::int64_t size_ = 0;
  std::int64_t row_ =
      0;  // The width at which a source repeats, if one does. In tiles of such rows it is not copied.
  std::int64_t tile_lanes_ = 0;
  int register_count_ = 0;
  std::vector<Constant> constants_;
  std::vector<Transfer> scalars_;
  std::vector<Transfer> loads_;
  std::vector<simd::Instruction> instructions_;
  std::vector<Store> stores_;
};

}  // namespace levin::cpu
