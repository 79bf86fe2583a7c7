// Attention, one head of one segment at a time and a block of queries at a time. Scores never leave the
// cache, and the gradient computes them again, so memory is linear in the length.

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "core/random.hpp"
#include "cpu/kernel.hpp"
#include "cpu/simd/product.hpp"
#include "cpu/simd/rows.hpp"
#include "cpu/simd/softmax.hpp"
#include "graph/internal_ops.hpp"

namespace levin::cpu {
namespace {

constexpr std::int64_t kQueryBlock = 132;

// A block computes the scores of all keys that any of its queries sees, so a window wants a smaller one.
constexpr std::int64_t kWindowedQueryBlock = 48;
constexpr std::int64_t kShortWindow = 4;  // With half of that block, its keys fill two vectors.

// A sum over the keys takes this many at a time, whose rows stay in cache.
constexpr std::int64_t kKeyChunk = 512;

// The bias's gradient is summed in this many parts, whatever the number of threads.
constexpr std::int64_t kBiasParts = 8;

constexpr std::int64_t kTasksForAThread = 16;

enum Operand : std::uint8_t {
  kQuery,
  kKey,
  kValue,
  kSegments,
  kTokenKeys,
  kSeed,
  kBias,
  kRotation,
  kCotangent
};
constexpr int kBiasResult = 3;

// Tokens count through all rows.
struct Segment {
  std::int64_t first_token;
  std::int64_t length;
};

// Keys, by their places in a segment.
struct KeyRange {
  std::int64_t first = 0;
  std::int64_t count = 0;

  bool operator==(const KeyRange&) const = default;
};

// [keys, head width], packed in chunks of keys.
class PackedRows {
 public:
  PackedRows() = default;
  PackedRows(const Matrix& rows, float* space, DType factors)
      : space_(space), columns_(rows.columns), in_pairs_(simd::multiplies_in_pairs(factors)) {
    for (std::int64_t first = 0; first < rows.rows; first += kKeyChunk) {
      simd::pack(rows.row_range(first, std::min(kKeyChunk, rows.rows - first)),
                 space + simd::packed_floats(first, columns_), factors);
    }
  }

  /// `weights` is [queries, keys].
  void weigh(const Matrix& weights, Destination sums) const {
    for (std::int64_t first = 0; first < weights.columns; first += kKeyChunk, sums.accumulate = true) {
      const std::int64_t count = std::min(kKeyChunk, weights.columns - first);
      simd::multiply(weights.block(0, first, weights.rows, count),
                     {space_ + simd::packed_floats(first, columns_), count, columns_, in_pairs_}, sums);
    }
  }

 private:
  const float* space_ = nullptr;
  std::int64_t columns_ = 0;
  bool in_pairs_ = false;
};

class Attention {
 public:
  explicit Attention(const graph::Node& node)
      : with_gradient_(node.op == graph::Op::attention_gradient),
        causal_(node.attributes.causal),
        rotates_(node.operands[kRotation].rank() > 0),
        rate_(node.attributes.value),
        dtype_(node.operands[0].dtype()),
        in_pairs_(simd::multiplies_in_pairs(dtype_)),
        length_(node.operands[0].dim(1)),
        tokens_(node.operands[0].dim(0) * length_),
        heads_(node.attributes.heads),
        width_(node.operands[0].dim(2)),
        head_width_(width_ / heads_),
        window_(node.attributes.window > 0 ? node.attributes.window : length_),
        bias_columns_(node.operands[kBias].rank() > 0 ? node.operands[kBias].dim(1) : 0),
        scale_(1 / std::sqrt(static_cast<float>(head_width_))),
        segments_(shared_.add<Segment>(tokens_)),
        of_bias_parts_(shared_.add(kBiasParts * heads_ * bias_columns_)),
        token_keys_(own_.add<std::uint32_t>(length_ + simd::kWidestVector)),
        places_(own_.add<std::int64_t>(length_)) {
    for (FloatSlot* slot : {&keys_across_, &values_across_})
      *slot = own_.add(simd::packed_floats(head_width_, length_));
    rows_down_ = own_.add(simd::packed_floats(length_, head_width_));
    block_ = own_.add(simd::packed_floats(kQueryBlock, head_width_));
    for (FloatSlot* slot : {&scores_, &of_scores_}) *slot = own_.add(kQueryBlock * staggered_stride(length_));
    for (FloatSlot* slot : {&few_queries_, &few_cotangents_, &of_few_queries_})
      *slot = own_.add(divide_up(length_, 2) * head_width_);
    for (FloatSlot* slot : {&rotated_queries_, &rotated_keys_})
      *slot = own_.add(rotates_ ? length_ * head_width_ : 0);
    for (FloatSlot* slot : {&bias_line_, &of_bias_line_})
      *slot = own_.add(bias_columns_ > 0 ? 2 * length_ : 0);
  }

  Kernel kernel() const { return {*this, shared_.size(), own_.size()}; }

  void operator()(const Call& call) const {
    const std::int64_t segments = find_segments(call);
    if (with_gradient_ && bias_columns_ > 0) return backward_with_bias(call, segments);
    if (with_gradient_) *call.write(kBiasResult) = 0;
    // Neighbouring heads share cache lines and pages, and one head of a short text is little work.
    const std::int64_t count = segments * heads_;
    const std::int64_t group =
        std::clamp<std::int64_t>(count / (kTasksForAThread * call.pool->size()), 1, heads_);
    call.for_each(divide_up(count, group), [&](std::int64_t task, std::byte* scratch) {
      for (std::int64_t i = task * group; i < std::min(count, (task + 1) * group); ++i) {
        const Head head = start(call, scratch, i / heads_, i % heads_);
        with_gradient_ ? backward(head) : forward(head);
      }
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
      for (int i = 0; i < (with_gradient_ ? 3 : 1); ++i) {
        std::fill(call.write(i) + first * width_, call.write(i) + last * width_, 0.0F);
      }
    }
    return count;
  }

  Head start(const Call& call, std::byte* scratch, std::int64_t segment, std::int64_t index) const {
    const Head head{call, scratch, segments_.in(call.shared_scratch)[segment], index};
    const std::int64_t length = head.segment.length;
    std::copy_n(call.read<std::uint32_t>(kTokenKeys) + head.segment.first_token, length,
                token_keys_.in(scratch));
    std::iota(places_.in(scratch), places_.in(scratch) + length, 0);
    for (std::int64_t i = 0; bias_columns_ > 0 && i < 2 * length; ++i)
      bias_line_.in(scratch)[i] = call.read(kBias)[bias_element(head, i)] / scale_;
    return head;
  }

  // A line has an element for each distance from -length on, so each query's keys are one stretch of it.
  std::int64_t bias_element(const Head& head, std::int64_t in_line) const {
    const std::int64_t column = in_line - head.segment.length + bias_columns_ / 2;
    return head.index * bias_columns_ + std::clamp<std::int64_t>(column, 0, bias_columns_ - 1);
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

  void rotate(const Head& head, Destination rows, float direction) const {
    if (!rotates_) return;
    simd::rotate({head.call.read(kRotation) + head.segment.first_token * head_width_, head.segment.length,
                  head_width_, direction, direction > 0 && dtype_ == DType::bf16},
                 rows.data, rows.row_stride);
  }

  // The queries or the keys.
  Matrix rotated(const Head& head, Operand which) const {
    if (!rotates_) return operand(head, which);
    float* space = (which == kQuery ? rotated_queries_ : rotated_keys_).in(head.scratch);
    const Matrix copy = simd::copy_as_f32(operand(head, which), space);
    rotate(head, {space, copy.row_stride}, 1);
    return copy;
  }

  bool is_windowed(const Head& head) const { return head.segment.length > window_ + 1; }

  std::int64_t block_size(const Head& head) const {
    if (!is_windowed(head)) return kQueryBlock;
    return window_ <= kShortWindow ? kWindowedQueryBlock / 2 : kWindowedQueryBlock;
  }

  // Those that any of `count` queries sees.
  KeyRange keys_for(const Head& head, std::int64_t first_query, std::int64_t count) const {
    const std::int64_t* places = places_.in(head.scratch) + first_query;
    const std::int64_t first = std::max<std::int64_t>(places[0] - window_, 0);
    return {first, std::min(places[count - 1] + window_ + 1, head.segment.length) - first};
  }

  // A block of rows by the transposed keys or values, in whole vectors: the panels are padded with zeros.
  Matrix against_all(const Head& head, const Matrix& rows, simd::Panels across, FloatSlot slot) const {
    const Matrix scores{slot.in(head.scratch), DType::f32, rows.rows, across.columns,
                        staggered_stride(across.columns)};
    across.columns = simd::whole_vectors(across.columns);
    simd::multiply(simd::as_left_of(across, rows, block_.in(head.scratch)), across,
                   {slot.in(head.scratch), scores.row_stride});
    return scores;
  }

  void softmax(const Head& head, std::int64_t first_query, KeyRange range, const Matrix& block) const {
    const std::uint32_t* keys = token_keys_.in(head.scratch);
    const std::uint32_t seed = *head.call.read<std::uint32_t>(kSeed);
    simd::AttentionRow row{.keys = range.count,
                           .score_scale = scale_,
                           .dropout_threshold = graph::dropout_threshold(rate_),
                           .dropout_scale = static_cast<float>(1 / (1 - rate_)),
                           .token_keys = keys + range.first,
                           .round_to_bf16 = dtype_ == DType::bf16 && !in_pairs_};
    for (std::int64_t i = 0; i < block.rows; ++i) {
      const std::int64_t place = places_.in(head.scratch)[first_query + i];
      const std::int64_t own_key = place - range.first;
      const std::int64_t in_line = head.segment.length - own_key;
      float* scores = scores_.in(head.scratch) + i * block.row_stride;
      float* of_scores = with_gradient_ ? of_scores_.in(head.scratch) + i * block.row_stride : nullptr;
      row.visible = std::min(own_key + (causal_ ? 0 : window_) + 1, range.count);
      row.dropout_seed =
          random::draw(random::draw(seed, keys[place]), static_cast<std::uint32_t>(head.index));
      if (bias_columns_ > 0)
        simd::fold_into(simd::Fold::sum, bias_line_.in(head.scratch) + in_line, row.visible, scores);
      std::fill_n(scores, own_key - window_, -std::numeric_limits<float>::infinity());
      simd::attention_softmax(row, scores, of_scores);
      if (bias_columns_ > 0 && with_gradient_)
        simd::fold_into(simd::Fold::sum, of_scores, row.visible, of_bias_line_.in(head.scratch) + in_line);
    }
  }

  Matrix forward_softmax(const Head& head, std::int64_t first_query, KeyRange range,
                         const Matrix& block) const {
    if (rate_ > 0 || causal_ || is_windowed(head) || bias_columns_ > 0 ||
        (dtype_ == DType::bf16 && !in_pairs_)) {
      softmax(head, first_query, range, block);
      return block;
    }
    simd::plain_softmax(
        {scores_.in(head.scratch), block.row_stride, block.rows, range.count, scale_, in_pairs_});
    if (!in_pairs_) return block;
    return {block.data, DType::bf16, block.rows, round_up(range.count, 2), 2 * block.row_stride};
  }

  void forward(const Head& head) const {
    const Matrix queries = rotated(head, kQuery);
    const Matrix keys = rotated(head, kKey);
    KeyRange range;
    simd::Panels keys_across;
    PackedRows values;
    for (std::int64_t first = 0; first < queries.rows; first += block_size(head)) {
      const std::int64_t count = std::min(block_size(head), queries.rows - first);
      if (const KeyRange seen = keys_for(head, first, count); std::exchange(range, seen) != seen) {
        keys_across = simd::pack(keys.row_range(range.first, range.count).transposed(),
                                 keys_across_.in(head.scratch), dtype_);
        values = {operand(head, kValue).row_range(range.first, range.count), rows_down_.in(head.scratch),
                  dtype_};
      }
      const Matrix scores = against_all(head, queries.row_range(first, count), keys_across, scores_);
      values.weigh(forward_softmax(head, first, range, scores), result(head, 0, first));
    }
  }

  void backward_with_bias(const Call& call, std::int64_t segments) const {
    const std::int64_t size = heads_ * bias_columns_;
    float* parts = of_bias_parts_.in(call.shared_scratch);  // [parts, heads, columns]
    std::fill_n(parts, kBiasParts * size, 0.0F);
    call.for_each(kBiasParts * heads_, [&](std::int64_t task, std::byte* scratch) {
      const std::int64_t part = task / heads_;
      for (std::int64_t segment = part; segment < segments; segment += kBiasParts) {
        const Head head = start(call, scratch, segment, task % heads_);
        float* line = of_bias_line_.in(scratch);
        std::fill_n(line, 2 * head.segment.length, 0.0F);
        backward(head);
        for (std::int64_t i = 0; i < 2 * head.segment.length; ++i)
          parts[part * size + bias_element(head, i)] += line[i] / scale_;
      }
    });
    std::fill_n(call.write(kBiasResult), size, 0.0F);
    for (std::int64_t part = 0; part < kBiasParts; ++part)
      simd::fold_into(simd::Fold::sum, parts + part * size, size, call.write(kBiasResult));
  }

  void backward(const Head& head) const {
    backward_where_read(head);
    rotate(head, result(head, kQuery, 0), -1);
    rotate(head, result(head, kKey, 0), -1);
  }

  void clear(const Head& head, int which) const {
    for (std::int64_t place = 0; place < head.segment.length; ++place)
      std::fill_n(result(head, which, place).data, head_width_, 0.0F);
  }

  // A query whose cotangent is zero adds nothing to any gradient. In an encoder's last layer, most are so.
  void backward_where_read(const Head& head) const {
    const Matrix queries = rotated(head, kQuery);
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
    clear(head, kQuery);
    for (std::int64_t i = 0; i < kept; ++i)
      std::copy_n(of_queries + i * head_width_, head_width_, result(head, kQuery, places[i]).data);
  }

  // For the queries at `places_`.
  void backward(const Head& head, const Matrix& all_queries, const Matrix& cotangents,
                Destination of_queries) const {
    const Matrix all_keys = rotated(head, kKey);
    float* block = block_.in(head.scratch);
    KeyRange range;
    PackedRows keys;
    simd::Panels keys_across;
    simd::Panels values_across;
    if (is_windowed(head)) {
      clear(head, kKey);
      clear(head, kValue);
    }
    for (std::int64_t first = 0; first < all_queries.rows; first += block_size(head)) {
      const std::int64_t count = std::min(block_size(head), all_queries.rows - first);
      if (const KeyRange seen = keys_for(head, first, count); std::exchange(range, seen) != seen) {
        const Matrix rows = all_keys.row_range(range.first, range.count);
        keys = {rows, rows_down_.in(head.scratch), dtype_};
        keys_across = simd::pack(rows.transposed(), keys_across_.in(head.scratch), dtype_);
        values_across = simd::pack(operand(head, kValue).row_range(range.first, range.count).transposed(),
                                   values_across_.in(head.scratch), dtype_);
      }
      const Matrix queries = all_queries.row_range(first, count);
      const Matrix cotangent = cotangents.row_range(first, count);
      const Matrix probabilities = against_all(head, queries, keys_across, scores_);
      const Matrix of_scores = against_all(head, cotangent, values_across, of_scores_);
      softmax(head, first, range, probabilities);
      keys.weigh(of_scores, {of_queries.data + first * of_queries.row_stride, of_queries.row_stride});
      const bool adds = first > 0 || is_windowed(head);
      simd::multiply(of_scores.transposed(), simd::pack(queries, block, dtype_),
                     result(head, kKey, range.first, adds));
      simd::multiply(probabilities.transposed(), simd::pack(cotangent, block, dtype_),
                     result(head, kValue, range.first, adds));
    }
  }

  bool with_gradient_;
  bool causal_;
  bool rotates_;
  double rate_;
  DType dtype_;
  bool in_pairs_;
  std::int64_t length_, tokens_, heads_, width_, head_width_;
  std::int64_t window_;        // The length, if there is none.
  std::int64_t bias_columns_;  // 0, if there is none.
  float scale_;
  ScratchLayout shared_, own_;
  ScratchLayout::Slot<Segment> segments_;
  FloatSlot of_bias_parts_;
  ScratchLayout::Slot<std::uint32_t> token_keys_;
  ScratchLayout::Slot<std::int64_t> places_;  // Of the queries, in their segment.
  FloatSlot keys_across_, values_across_, rows_down_, block_, scores_, of_scores_;
  FloatSlot few_queries_, few_cotangents_, of_few_queries_;
  FloatSlot rotated_queries_, rotated_keys_, bias_line_, of_bias_line_;
};

}  // namespace

Kernel attention_kernel(const graph::Node& node) { return Attention(node).kernel(); }

}  // namespace levin::cpu
