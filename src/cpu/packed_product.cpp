// Products by a weight that is packed already, and the rounding of their rows to bytes.

#include "cpu/fused_loop.hpp"
#include "cpu/onednn.hpp"
#include "cpu/packed_weight.hpp"
#include "cpu/simd/quantize.hpp"

namespace levin::cpu {
namespace {

using Form = PackedWeight::Form;

class PackedProduct {
 public:
  PackedProduct(const graph::Node& node, FusedLoop epilogue, int threads)
      : weight_(packed_input_of(node.operands[1])->weight),
        a_{nullptr, node.operands[0].dtype(), node.operands[0].dim(0), node.operands[0].dim(1),
           node.operands[0].dim(1)},
        bias_(node.operands.size() > (weight_.form == Form::int8 ? 3U : 2U) ? node.operands.size() - 1 : 0),
        int8_(simd::int8_kernels().front()),
        use_onednn_(has_matrix_unit() && simd::multiplies_in_pairs(DType::bf16) &&
                    (weight_.form == Form::int8 || (weight_.form == Form::bf16 && weight_.depth % 32 == 0))),
        task_rows_(part_size(a_.rows, divide_up(a_.rows, kMostBlockRows), simd::kStripRows)),
        task_columns_(part_size(weight_.columns, divide_up(threads, divide_up(a_.rows, task_rows_)),
                                simd::kWidestPanel)),
        epilogue_(std::move(epilogue)) {
    const bool widens = a_.dtype == DType::bf16 && !simd::multiplies_in_pairs(DType::bf16);
    strips_ = scratch_.add(widens ? kMostBlockRows * a_.columns : 0);
    dense_ = scratch_.add(use_onednn_ && task_columns_ < weight_.columns ? task_rows_ * task_columns_ : 0);
    registers_ = scratch_.add<std::byte>(epilogue_.scratch_bytes());
  }

  Kernel kernel() const {
    const auto self = std::make_shared<const PackedProduct>(*this);
    return {.run = [self](const Call& call) { self->compute_all(call); },
            .thread_scratch = scratch_.size(),
            .run_rows =
                [self](const Call& call, std::byte* scratch, const RowRange& rows) {
                  self->compute(call, scratch, rows, 0, self->weight_.columns);
                }};
  }

 private:
  // With few rows, each thread reads its own part of the weight.
  void compute_all(const Call& call) const {
    const std::int64_t across = divide_up(weight_.columns, task_columns_);
    call.for_each(divide_up(a_.rows, task_rows_) * across, [&](std::int64_t task, std::byte* scratch) {
      const std::int64_t row = task / across * task_rows_;
      const std::int64_t column = task % across * task_columns_;
      compute(call, scratch, {row, std::min(task_rows_, a_.rows - row), a_.rows}, column,
              std::min(task_columns_, weight_.columns - column));
    });
  }

  void compute(const Call& call, std::byte* scratch, const RowRange& rows, std::int64_t column,
               std::int64_t width) const {
    const std::int64_t corner = rows.first * weight_.columns + column;
    const Destination c{call.write(0) + corner, weight_.columns, false,
                        bias_ > 0 ? call.read(bias_) + column : nullptr};
    Matrix a = a_;
    a.data = call.reads[0];
    a = a.row_range(rows.first, rows.count);
    if (weight_.form == Form::int8) {
      const simd::Int8Rows bytes{static_cast<const std::uint8_t*>(a.data), call.read(2) + rows.first, a.rows,
                                 4 * a.columns};
      const simd::Int8Panels b = weight_.int8_panels(call.reads[1], column, width);
      use_onednn_ ? multiply_with_onednn(bytes, b, c, dense_.in(scratch)) : int8_.multiply(bytes, b, c);
    } else {
      const simd::Panels b = weight_.panels(call.reads[1], column, width);
      use_onednn_ ? multiply_with_onednn(a, b, c, dense_.in(scratch))
                  : simd::multiply_by_weights(simd::as_left_of(b, a, strips_.in(scratch)), b, c);
    }
    epilogue_.prepare(call, registers_.in(scratch));
    epilogue_.run_block(call, registers_.in(scratch), corner, {rows.count, width, weight_.columns});
  }

  PackedWeight weight_;
  Matrix a_;
  std::size_t bias_;  // Its place among the reads, or 0.
  simd::Int8Kernel int8_;
  bool use_onednn_;
  std::int64_t task_rows_;
  std::int64_t task_columns_;
  FusedLoop epilogue_;
  ScratchLayout scratch_;
  FloatSlot strips_, dense_;
  ScratchLayout::Slot<std::byte> registers_;
};

}  // namespace

Kernel packed_product_kernel(const graph::Node& node, const FusedLoop& epilogue, int threads) {
  return PackedProduct(node, epilogue, threads).kernel();
}

Kernel quantize_kernel(const graph::Node& node) {
  const std::int64_t width = node.operands[0].dim(1);
  const std::int64_t padded = 4 * node.results[0].shape[1];
  const auto run_rows = [=](const Call& call, std::byte* scratch, const RowRange& rows) {
    simd::quantize_activations({call.read(0) + rows.first * width, rows.count, width},
                               call.write<std::uint8_t>(0) + rows.first * padded, call.write(1) + rows.first,
                               reinterpret_cast<float*>(scratch));
  };
  return row_kernel(run_rows, node.operands[0].dim(0), width, 2 * padded * sizeof(float));
}

}  // namespace levin::cpu
