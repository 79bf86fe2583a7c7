// Attention, one head of one segment at a time and a block of queries at a time. Scores never leave the
// cache, and the gradient computes them again, so memory is linear in the length.

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/random.hpp"
#include "cpu/kernel.hpp"
#include "cpu/simd/product.hpp"
#include "cpu/simd/softmax.hpp"
#include "graph/internal_ops.hpp"

namespace levin::cpu {
namespace {

constexpr std::int64_t kQueryBlock = 132;

enum Operand : std::uint8_t { kQuery, kKey, kValue, kSegments, kTokenKeys, kSeed, kCotangent };

// Tokens count through all rows.
struct Segment {
  std::int64_t first_token;
  std::int64_t length;
};

class Attention {
 public:
  explicit Attention(const graph::Node& node)
      : with_gradient_(node.op == graph::Op::attention_gradient),
        causal_(node.attributes.causal),
        rate_(node.attributes.value),
        dtype_(node.operands[0].dtype()),
        length_(node.operands[0].dim(1)),
        tokens_(node.operands[0].dim(0) * length_),
        heads_(node.attributes.heads),
        width_(node.operands[0].dim(2)),
        head_width_(width_ / heads_),
        segments_(shared_.add<Segment>(tokens_)),
        token_keys_(own_.add<std::uint32_t>(length_ + simd::kWidestVector)),
        places_(own_.add<std::int64_t>(length_)) {
    for (FloatSlot* slot : {&keys_across_, &values_across_})
      *slot = own_.add(simd::packed_floats(head_width_, length_));
    rows_down_ = own_.add(simd::packed_floats(length_, head_width_));
    block_ = own_.add(simd::packed_floats(kQueryBlock, head_width_));
    for (FloatSlot* slot : {&scores_, &of_scores_}) *slot = own_.add(kQueryBlock * staggered_stride(length_));
    for (FloatSlot* slot : {&few_queries_, &few_cotangents_, &of_few_queries_})
      *slot = own_.add(divide_up(length_, 2) * head_width_);
  }

  Kernel kernel() const { return {*this, shared_.size(), own_.size()}; }

  void operator()(const Call& call) const {
    const Segment* segments = segments_.in(call.shared_scratch);
    call.for_each(find_segments(call) * heads_, [&](std::int64_t task, std::byte* scratch) {
      const Head head{call, scratch, segments[task / heads_], task % heads_};
      std::uint32_t* keys = token_keys_.in(scratch);
      std::copy_n(call.read<std::uint32_t>(kTokenKeys) + head.segment.first_token, head.segment.length, keys);
      std::iota(places_.in(scratch), places_.in(scratch) + head.segment.length, 0);
      with_gradient_ ? backward(head) : forward(head);
    });
  }

 private:
  struct Head {
    const Call& call;
    std::byte* scratch;
    Segment segment;
    std::int64_t index;
  };

  // Lists the segments and returns their number. Padding gets its zeros here.
  std::int64_t find_segments(const Call& call) const {
    const auto* ids = call.read<std::int32_t>(kSegments);
    std::int64_t count = 0;
    for (std::int64_t first = 0, last = 0; first < tokens_; first = last) {
      const std::int64_t row_end = round_up(first + 1, length_);
      while (last < row_end && ids[last] == ids[first]) ++last;
      if (ids[first] != 0) {
        segments_.in(call.shared_scratch)[count++] = {first, last - first};
        continue;
      }
      for (std::size_t i = 0; i < call.writes.size(); ++i) {
        std::fill(call.write(i) + first * width_, call.write(i) + last * width_, 0.0F);
      }
    }
    return count;
  }

  // [tokens of the segment, head width].
  Matrix operand(const Head& head, Operand which) const {
    return Matrix{head.call.reads[which], dtype_, tokens_, width_, width_}.block(
        head.segment.first_token, head.index * head_width_, head.segment.length, head_width_);
  }

  Destination result(const Head& head, int which, std::int64_t token, bool accumulate = false) const {
    return {head.call.write(which) + (head.segment.first_token + token) * width_ + head.index * head_width_,
            width_, accumulate};
  }

  // A block of rows by the transposed keys or values, in whole vectors: the panels are padded with zeros.
  Matrix against_all(const Head& head, const Matrix& rows, simd::Panels across, FloatSlot slot) const {
    const Matrix scores{slot.in(head.scratch), DType::f32, rows.rows, across.columns,
                        staggered_stride(across.columns)};
    across.columns = simd::whole_vectors(across.columns);
    simd::multiply(simd::as_f32(rows, block_.in(head.scratch)), across,
                   {slot.in(head.scratch), scores.row_stride});
    return scores;
  }

  void softmax(const Head& head, std::int64_t first_query, const Matrix& scores) const {
    const std::uint32_t* keys = token_keys_.in(head.scratch);
    const std::uint32_t seed = *head.call.read<std::uint32_t>(kSeed);
    simd::AttentionRow row{.keys = scores.columns,
                           .score_scale = 1 / std::sqrt(static_cast<float>(head_width_)),
                           .dropout_threshold = graph::dropout_threshold(rate_),
                           .dropout_scale = static_cast<float>(1 / (1 - rate_)),
                           .token_keys = keys,
                           .round_to_bf16 = dtype_ == DType::bf16};
    for (std::int64_t i = 0; i < scores.rows; ++i) {
      const std::int64_t place = places_.in(head.scratch)[first_query + i];
      row.visible = causal_ ? place + 1 : scores.columns;
      row.dropout_seed =
          random::draw(random::draw(seed, keys[place]), static_cast<std::uint32_t>(head.index));
      simd::attention_softmax(row, scores_.in(head.scratch) + i * scores.row_stride,
                              with_gradient_ ? of_scores_.in(head.scratch) + i * scores.row_stride : nullptr);
    }
  }

  void forward(const Head& head) const {
    const auto keys = simd::pack(operand(head, kKey).transposed(), keys_across_.in(head.scratch));
    const auto values = simd::pack(operand(head, kValue), rows_down_.in(head.scratch));
    for (std::int64_t first = 0; first < head.segment.length; first += kQueryBlock) {
      const std::int64_t count = std::min(kQueryBlock, head.segment.length - first);
      const Matrix probabilities =
          against_all(head, operand(head, kQuery).row_range(first, count), keys, scores_);
      softmax(head, first, probabilities);
      simd::multiply(probabilities, values, result(head, 0, first));
    }
  }

  // A query whose cotangent is zero adds nothing to any gradient. In an encoder's last layer, most are so.
  void backward(const Head& head) const {
    const Matrix queries = operand(head, kQuery);
    const Matrix cotangents = operand(head, kCotangent);
    const auto is_read = [&](std::int64_t place) {
      const auto* bytes = static_cast<const char*>(cotangents.row_range(place, 1).data);
      return bytes[0] != 0 || std::memcmp(bytes, bytes + 1, head_width_ * size_of(dtype_) - 1) != 0;
    };
    std::int64_t* places = places_.in(head.scratch);
    const std::int64_t count = std::count_if(places, places + queries.rows, is_read);
    if (2 * count > queries.rows) return backward(head, queries, cotangents, result(head, kQuery, 0));

    // The first query stands in if none is read, so that the other gradients get their zeros.
    for (std::int64_t place = 0, kept = 0; kept < count; ++place) {
      if (is_read(place)) places[kept++] = place;
    }
    const std::int64_t kept = std::max<std::int64_t>(count, 1);
    const auto gather = [&](const Matrix& rows, FloatSlot slot) {
      for (std::int64_t i = 0; i < kept; ++i)
        simd::copy_as_f32(rows.row_range(places[i], 1), slot.in(head.scratch) + i * head_width_);
      return Matrix{slot.in(head.scratch), DType::f32, kept, head_width_, head_width_};
    };
    float* of_queries = of_few_queries_.in(head.scratch);
    backward(head, gather(queries, few_queries_), gather(cotangents, few_cotangents_),
             {of_queries, head_width_});
    for (std::int64_t place = 0; place < queries.rows; ++place)
      std::fill_n(result(head, kQuery, place).data, head_width_, 0.0F);
    for (std::int64_t i = 0; i < kept; ++i)
      std::copy_n(of_queries + i * head_width_, head_width_, result(head, kQuery, places[i]).data);
  }

  // For the queries at `places_`.
  void backward(const Head& head, const Matrix& all_queries, const Matrix& cotangents,
                Destination of_queries) const {
    const auto keys = simd::pack(operand(head, kKey), rows_down_.in(head.scratch));
    const auto keys_across = simd::pack(operand(head, kKey).transposed(), keys_across_.in(head.scratch));
    const auto values_across =
        simd::pack(operand(head, kValue).transposed(), values_across_.in(head.scratch));
    float* block = block_.in(head.scratch);
    for (std::int64_t first = 0; first < all_queries.rows; first += kQueryBlock) {
      const std::int64_t count = std::min(kQueryBlock, all_queries.rows - first);
      const Matrix queries = all_queries.row_range(first, count);
      const Matrix cotangent = cotangents.row_range(first, count);
      const Matrix probabilities = against_all(head, queries, keys_across, scores_);
      const Matrix of_scores = against_all(head, cotangent, values_across, of_scores_);
      softmax(head, first, probabilities);
      simd::multiply(of_scores, keys,
                     {of_queries.data + first * of_queries.row_stride, of_queries.row_stride});
      simd::multiply(of_scores.transposed(), simd::pack(queries, block), result(head, kKey, 0, first > 0));
      simd::multiply(probabilities.transposed(), simd::pack(cotangent, block),
                     result(head, kValue, 0, first > 0));
    }
  }

  bool with_gradient_;
  bool causal_;
  double rate_;
  DType dtype_;
  std::int64_t length_, tokens_, heads_, width_, head_width_;
  ScratchLayout shared_, own_;
  ScratchLayout::Slot<Segment> segments_;
  ScratchLayout::Slot<std::uint32_t> token_keys_;
  ScratchLayout::Slot<std::int64_t> places_;  // Of the queries, in their segment.
  FloatSlot keys_across_, values_across_, rows_down_, block_, scores_, of_scores_;
  FloatSlot few_queries_, few_cotangents_, of_few_queries_;
};

}  // namespace

Kernel attention_kernel(const graph::Node& node) { return Attention(node).kernel(); }

}  // namespace levin::cpu
