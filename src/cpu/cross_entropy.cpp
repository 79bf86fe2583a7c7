// The vocabulary head. For a chunk of examples, a first pass over tiles of classes finds the softmax. A
// second turns each tile into the gradient of its logits, and does both products while the tile is in cache.

#include <cmath>
#include <limits>

#include "cpu/kernel.hpp"
#include "cpu/simd/product.hpp"
#include "cpu/simd/rows.hpp"
#include "cpu/simd/softmax.hpp"

namespace levin::cpu {
namespace {

constexpr std::int64_t kTileClasses = 32 * simd::kStripRows;
constexpr std::int64_t kMostChunkExamples = 384;

enum Operand : std::uint8_t { kX, kWeight, kBias, kLabels, kCotangent };
enum Result : std::uint8_t { kLoss, kPrediction, kOfX, kOfWeight, kOfBias };

class LinearCrossEntropy {
 public:
  LinearCrossEntropy(const graph::Node& node, int threads)
      : with_gradient_(node.op == graph::Op::linear_cross_entropy_gradient),
        dtype_(node.operands[kX].dtype()),
        weight_dtype_(node.operands[kWeight].dtype()),
        in_pairs_(simd::multiplies_in_pairs(dtype_)),
        examples_(node.operands[kX].dim(0)),
        width_(node.operands[kX].dim(1)),
        classes_(node.operands[kWeight].dim(0)),
        tiles_(divide_up(classes_, kTileClasses)),
        parts_(std::min<std::int64_t>(tiles_, threads == 1 ? 1 : 4 * threads)),
        chunk_(part_size(examples_, divide_up(examples_, kMostChunkExamples), simd::kWidestVector)),
        stride_(staggered_stride(chunk_)) {
    x_across_ = shared_.add(simd::packed_floats(width_, chunk_));
    labels_ = shared_.add<std::int32_t>(stride_);
    best_class_ = shared_.add<std::int32_t>(parts_ * stride_);
    for (auto* slot : {&peak_, &total_, &label_logit_}) *slot = shared_.add(parts_ * stride_);
    for (auto* slot : {&log_total_, &cotangent_}) *slot = shared_.add(stride_);
    tile_peaks_ = shared_.add(tiles_ * stride_);
    tile_ = own_.add(kTileClasses * stride_);
    weights_ = own_.add(simd::packed_floats(kTileClasses, width_));
    if (!with_gradient_) return;
    x_down_ = shared_.add(simd::packed_floats(chunk_, width_));
    exponentials_ = shared_.add(kept_rows(classes_) * stride_);
    of_x_partials_ = shared_.add(parts_ * chunk_ * width_);
  }

  Kernel kernel() const { return {*this, shared_.size(), own_.size()}; }

  void operator()(const Call& call) const {
    if (with_gradient_) std::fill_n(call.write(kOfBias), classes_, 0.0F);
    if (with_gradient_ && examples_ == 0) std::fill_n(call.write(kOfWeight), classes_ * width_, 0.0F);
    for (std::int64_t first = 0; first < examples_; first += chunk_) {
      const Chunk chunk{call, call.shared_scratch, first, std::min(chunk_, examples_ - first)};
      find_softmax(chunk);
      write_losses(chunk);
      if (with_gradient_) find_gradients(chunk);
    }
  }

 private:
  struct Chunk {
    const Call& call;
    std::byte* shared;
    std::int64_t first;
    std::int64_t count;
  };

  Matrix x_of(const Chunk& chunk) const {
    return Matrix{chunk.call.reads[kX], dtype_, examples_, width_, width_}.row_range(chunk.first,
                                                                                     chunk.count);
  }

  std::int64_t kept_rows(std::int64_t classes) const { return in_pairs_ ? divide_up(classes, 2) : classes; }

  // Parts get shorter towards the end, so that the threads finish together. Each has at least one tile.
  std::int64_t first_tile(std::int64_t part) const {
    const std::int64_t left = parts_ - part;
    return tiles_ - left - (tiles_ - parts_) * left * left / (parts_ * parts_);
  }

  // Calls `body` with each tile of a part and its weights. A part has its own sums, whichever thread runs it.
  template <class Body>
  void for_tiles(const Chunk& chunk, std::int64_t part, std::byte* scratch, const Body& body) const {
    const Matrix weight{chunk.call.reads[kWeight], weight_dtype_, classes_, width_, width_};
    for (std::int64_t index = first_tile(part); index < first_tile(part + 1); ++index) {
      const auto first = static_cast<std::int32_t>(index * kTileClasses);
      const auto count = static_cast<std::int32_t>(std::min(kTileClasses, classes_ - first));
      body(simd::LogitTile{tile_.in(scratch), stride_, first, count, chunk.count, labels_.in(chunk.shared),
                           in_pairs_},
           weight.row_range(first, count), tile_peaks_.in(chunk.shared) + index * stride_);
    }
  }

  simd::RunningSoftmax running_of(const Chunk& chunk, std::int64_t part) const {
    const std::int64_t start = part * stride_;
    return {peak_.in(chunk.shared) + start, total_.in(chunk.shared) + start,
            best_class_.in(chunk.shared) + start, label_logit_.in(chunk.shared) + start};
  }

  void find_softmax(const Chunk& chunk) const {
    simd::Panels x = simd::pack(x_of(chunk).transposed(), x_across_.in(chunk.shared), dtype_);
    x.columns = simd::whole_vectors(x.columns);
    std::fill_n(labels_.in(chunk.shared), stride_, -1);
    std::copy_n(chunk.call.read<std::int32_t>(kLabels) + chunk.first, chunk.count, labels_.in(chunk.shared));
    chunk.call.for_each(parts_, [&](std::int64_t part, std::byte* scratch) {
      const simd::RunningSoftmax running = running_of(chunk, part);
      std::fill_n(running.peak, stride_, std::numeric_limits<float>::lowest());
      std::fill_n(running.total, stride_, 0.0F);
      std::fill_n(running.best_class, stride_, 0);
      std::fill_n(running.label_logit, stride_, 0.0F);
      for_tiles(
          chunk, part, scratch, [&](const simd::LogitTile& tile, const Matrix& weights, float* tile_peak) {
            simd::multiply(simd::as_left_of(x, weights, weights_.in(scratch)), x, {tile.values, stride_});
            float* kept = with_gradient_
                              ? exponentials_.in(chunk.shared) + kept_rows(tile.first_class) * stride_
                              : nullptr;
            simd::fold_logits(tile, chunk.call.read(kBias) + tile.first_class, running, kept, tile_peak);
          });
    });
  }

  // Joins the parts' softmaxes. Lanes past the chunk's end get a share of zero in the gradients.
  void write_losses(const Chunk& chunk) const {
    const simd::RunningSoftmax parts = running_of(chunk, 0);
    float* log_total = log_total_.in(chunk.shared);
    float* cotangent = cotangent_.in(chunk.shared);
    std::fill_n(log_total, stride_, std::numeric_limits<float>::infinity());
    std::fill_n(cotangent, stride_, 0.0F);
    for (std::int64_t i = 0; i < chunk.count; ++i) {
      std::int64_t best = i;
      for (std::int64_t at = i; at < parts_ * stride_; at += stride_)
        best = parts.peak[at] > parts.peak[best] ? at : best;
      float total = 0;
      float label_logit = 0;
      for (std::int64_t at = i; at < parts_ * stride_; at += stride_) {
        total += parts.total[at] * std::exp(parts.peak[at] - parts.peak[best]);
        label_logit += parts.label_logit[at];
      }
      const std::int32_t label = labels_.in(chunk.shared)[i];
      const bool counts = label >= 0 && label < classes_;
      log_total[i] = parts.peak[best] + std::log(total);
      chunk.call.write(kLoss)[chunk.first + i] =
          counts ? parts.peak[best] - label_logit + std::log(total) : 0;
      chunk.call.write<std::int32_t>(kPrediction)[chunk.first + i] = parts.best_class[best];
      if (with_gradient_ && counts) cotangent[i] = chunk.call.read(kCotangent)[chunk.first + i];
    }
  }

  void find_gradients(const Chunk& chunk) const {
    const Call& call = chunk.call;
    const simd::Panels x = simd::pack(x_of(chunk), x_down_.in(chunk.shared), dtype_);
    float* partials = of_x_partials_.in(chunk.shared);
    const std::int64_t x_size = chunk.count * width_;
    call.for_each(parts_, [&](std::int64_t part, std::byte* scratch) {
      Destination of_x{partials + part * x_size, width_};
      for_tiles(
          chunk, part, scratch, [&](const simd::LogitTile& tile, const Matrix& weights, float* tile_peak) {
            simd::logit_gradients(tile,
                                  {exponentials_.in(chunk.shared) + kept_rows(tile.first_class) * stride_,
                                   tile_peak, log_total_.in(chunk.shared), cotangent_.in(chunk.shared),
                                   dtype_ == DType::bf16 && !x.in_pairs},
                                  call.write(kOfBias) + tile.first_class);
            const Matrix of_logits{tile.values, in_pairs_ ? DType::bf16 : DType::f32, tile.classes,
                                   chunk.count, in_pairs_ ? 2 * stride_ : stride_};
            simd::multiply(of_logits, x,
                           {call.write(kOfWeight) + tile.first_class * width_, width_, chunk.first > 0});
            simd::multiply(of_logits.transposed(), simd::pack(weights, weights_.in(scratch), dtype_), of_x);
            of_x.accumulate = true;
          });
    });
    call.for_ranges(x_size, parts_, [&](std::int64_t first, std::int64_t last, std::byte*) {
      float* of_x = call.write(kOfX) + chunk.first * width_ + first;
      std::copy(partials + first, partials + last, of_x);
      for (std::int64_t part = 1; part < parts_; ++part) {
        simd::fold_into(simd::Fold::sum, partials + part * x_size + first, last - first, of_x);
      }
    });
  }

  bool with_gradient_;
  DType dtype_, weight_dtype_;
  bool in_pairs_;
  std::int64_t examples_, width_, classes_, tiles_, parts_;
  std::int64_t chunk_;
  // Of all arrays with a column for each example.
  std::int64_t stride_;
  ScratchLayout shared_, own_;
  ScratchLayout::Slot<std::int32_t> labels_, best_class_;
  FloatSlot x_across_, x_down_, peak_, total_, label_logit_, log_total_, cotangent_, tile_peaks_,
      exponentials_, of_x_partials_, tile_, weights_;
};

}  // namespace

Kernel linear_cross_entropy_kernel(const graph::Node& node, int threads) {
  return LinearCrossEntropy(node, threads).kernel();
}

}  // namespace levin::cpu
