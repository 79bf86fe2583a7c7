#include "cpu/fused_loop.hpp"
#include "cpu/kernel.hpp"
#include "cpu/onednn.hpp"
#include "cpu/simd/product.hpp"

namespace levin::cpu {
namespace {

// A packed block of the right operand stays in the second-level cache while all rows of the left one pass it.
constexpr std::int64_t kBlockDepth = 384;
constexpr std::int64_t kBlockColumns = 512;
constexpr std::int64_t kBlockRows = 8 * simd::kStripRows;
// oneDNN generates code for each shape, and keeps it. These leave it few heights, however batches vary.
constexpr std::int64_t kOnednnRowUnit = 16;
constexpr std::int64_t kOnednnBlockRows = 512;
// Below this many multiplications, a task is not worth another thread's time.
constexpr std::int64_t kTaskProducts = 1 << 20;

std::int64_t block_depth(DType factors) {
  return simd::multiplies_in_pairs(factors) ? 2 * kBlockDepth : kBlockDepth;
}

Matrix layout_of(const Tensor& operand, bool transposed) {
  const Matrix stored{nullptr, operand.dtype(), operand.dim(-2), operand.dim(-1), operand.dim(-1)};
  return transposed ? stored.transposed() : stored;
}

// Each task computes one rectangle of one product of the batch.
class Matmul {
 public:
  Matmul(const graph::Node& node, FusedLoop epilogue, int threads)
      : a_(layout_of(node.operands[0], node.attributes.transpose_a)),
        b_(layout_of(node.operands[1], node.attributes.transpose_b)),
        batch_(element_count({node.results[0].shape.begin(), node.results[0].shape.end() - 2})),
        depth_(part_size(a_.columns, divide_up(a_.columns, block_depth(a_.dtype)), simd::kWidestVector)),
        use_onednn_(a_.dtype == DType::bf16 && a_.columns > 0 && has_matrix_unit()),
        epilogue_(std::move(epilogue)) {
    choose_rectangles(threads);
    panels_ = scratch_.add(simd::packed_floats(depth_, task_columns_));
    strips_ = scratch_.add(kBlockRows * depth_);
    registers_ = scratch_.add<std::byte>(epilogue_.scratch_bytes());
  }

  std::int64_t scratch_bytes() const { return scratch_.size(); }

  void operator()(const Call& call) const {
    const std::int64_t down = divide_up(a_.rows, task_rows_);
    const std::int64_t across = divide_up(b_.columns, task_columns_);
    call.for_each(batch_ * down * across, [&](std::int64_t task, std::byte* scratch) {
      compute(call, scratch, task / (down * across), task / across % down * task_rows_,
              task % across * task_columns_);
    });
  }

 private:
  // Cutting across rows packs the right operand again, and cutting across columns reads the left one again.
  // So cut no more than the threads need to share the work evenly, and then the longer side.
  void choose_rectangles(int threads) {
    const std::int64_t worthwhile = batch_ * a_.rows * a_.columns * b_.columns / kTaskProducts;
    const std::int64_t row_unit = use_onednn_ ? kOnednnRowUnit : simd::kStripRows;
    std::int64_t down = 1;
    std::int64_t across = divide_up(b_.columns, kBlockColumns);
    while (true) {
      task_rows_ = part_size(a_.rows, down, row_unit);
      task_columns_ = part_size(b_.columns, across, simd::kWidestPanel);
      const std::int64_t tasks =
          batch_ * divide_up(a_.rows, task_rows_) * divide_up(b_.columns, task_columns_);
      if (tasks % threads == 0 || tasks >= std::min(worthwhile, std::int64_t{8} * threads)) return;
      if (task_rows_ <= row_unit && task_columns_ <= simd::kWidestPanel) return;
      ++(task_columns_ > simd::kWidestPanel && task_columns_ > task_rows_ ? across : down);
    }
  }

  void compute(const Call& call, std::byte* scratch, std::int64_t item, std::int64_t row,
               std::int64_t column) const {
    const std::int64_t height = std::min(task_rows_, a_.rows - row);
    const std::int64_t width = std::min(task_columns_, b_.columns - column);
    const Matrix a = item_of(a_, call.reads[0], item).row_range(row, height);
    const Matrix b = item_of(b_, call.reads[1], item).block(0, column, b_.rows, width);
    const std::int64_t corner = (item * a_.rows + row) * b_.columns + column;
    float* c = call.write(0) + corner;
    epilogue_.prepare(call, registers_.in(scratch));
    if (use_onednn_) {
      for (std::int64_t top = 0; top < height; top += kOnednnBlockRows) {
        const Matrix block = a.row_range(top, std::min(kOnednnBlockRows, height - top));
        multiply_bf16_with_onednn(block, b, c + top * b_.columns, b_.columns);
        finish(call, scratch, corner + top * b_.columns, block.rows, width);
      }
      return;
    }
    for (std::int64_t k = 0; k == 0 || k < a.columns; k += depth_) {
      const std::int64_t depth = std::min(depth_, a.columns - k);
      const simd::Panels panels = simd::pack(b.block(k, 0, depth, width), panels_.in(scratch), a.dtype);
      for (std::int64_t top = 0; top < height; top += kBlockRows) {
        Matrix strips = a.block(top, k, std::min(kBlockRows, height - top), depth);
        // Read in place, a transposed operand would take a new cache line, and page, for every few numbers.
        if (!panels.in_pairs && (a.dtype != DType::f32 || a.column_stride != 1))
          strips = simd::copy_as_f32(strips, strips_.in(scratch));
        simd::multiply(strips, panels, {c + top * b_.columns, b_.columns, k > 0});
        if (k + depth == a.columns) finish(call, scratch, corner + top * b_.columns, strips.rows, width);
      }
    }
  }

  void finish(const Call& call, std::byte* scratch, std::int64_t corner, std::int64_t height,
              std::int64_t width) const {
    epilogue_.run_block(call, registers_.in(scratch), corner, {height, width, b_.columns});
  }

  static Matrix item_of(Matrix layout, const std::byte* data, std::int64_t item) {
    layout.data = data + item * layout.rows * layout.columns * size_of(layout.dtype);
    return layout;
  }

  Matrix a_;
  Matrix b_;
  std::int64_t batch_;
  std::int64_t depth_;
  bool use_onednn_;
  FusedLoop epilogue_;
  std::int64_t task_rows_ = 0;
  std::int64_t task_columns_ = 0;
  ScratchLayout scratch_;
  FloatSlot panels_, strips_;
  ScratchLayout::Slot<std::byte> registers_;
};

}  // namespace

Kernel matmul_kernel(const graph::Node& node, const FusedLoop& epilogue, int threads) {
  const Matmul matmul(node, epilogue, threads);
  return {.run = matmul, .thread_scratch = matmul.scratch_bytes()};
}

}  // namespace levin::cpu
