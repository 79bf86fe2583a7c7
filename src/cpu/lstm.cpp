// However the sequences lie in their rows, a task takes several of them side by side, a token at a time.

#include "cpu/simd/lstm.hpp"

#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/simd/product.hpp"

namespace levin::cpu {
namespace {

constexpr std::int64_t kMostSequences = 8 * simd::kStripRows;  // of a task

struct Sequence {
  std::int64_t start = 0;
  std::int64_t length = 0;
};

class Lstm {
 public:
  explicit Lstm(const graph::Node& node)
      : is_forward_(node.op == graph::Op::lstm),
        reversed_(node.attributes.reversed),
        tokens_(node.operands[2].size()),
        length_(node.operands[2].dim(1)),
        width_(node.operands[1].dim(1)),
        states_(scratch_.add(kMostSequences * width_)),
        cells_(scratch_.add(kMostSequences * width_)),
        gates_(scratch_.add(kMostSequences * 4 * width_)),
        zeros_(scratch_.add(width_)) {}

  std::int64_t thread_bytes() const { return scratch_.size(); }
  std::int64_t shared_bytes() const { return 4 * simd::packed_floats(4 * width_, width_); }

  void operator()(const Call& call) const {
    const Matrix weight{call.reads[1], DType::f32, 4 * width_, width_, width_};
    const simd::Panels panels =
        simd::pack(is_forward_ ? weight.transposed() : weight, reinterpret_cast<float*>(call.shared_scratch));
    const std::vector<Sequence> all = find_sequences(call);
    const std::int64_t count = std::ssize(all);
    const std::int64_t tasks = std::min(count, round_up(divide_up(count, kMostSequences), call.pool->size()));
    call.for_each(tasks, [&](std::int64_t task, std::byte* scratch) {
      std::vector<Sequence> own;
      for (std::int64_t index = task; index < count; index += tasks) own.push_back(all[index]);
      std::fill_n(scratch, scratch_.size(), std::byte{0});
      is_forward_ ? forward(call, scratch, panels, own) : backward(call, scratch, panels, own);
    });
  }

 private:
  // From the longest down. The results at padding are zeroed on the way.
  std::vector<Sequence> find_sequences(const Call& call) const {
    const auto* segments = call.read<std::int32_t>(2);
    std::vector<Sequence> sequences;
    for (std::int64_t token = 0; token < tokens_; ++token) {
      if (segments[token] > 0) {
        if (token % length_ == 0 || segments[token] != segments[token - 1]) sequences.push_back({token});
        ++sequences.back().length;
        continue;
      }
      for (std::size_t result = 0; result < (is_forward_ ? 3 : 1); ++result) {
        const std::int64_t size = is_forward_ && result < 2 ? width_ : 4 * width_;
        std::fill_n(call.write(result) + token * size, size, 0.0F);
      }
    }
    std::ranges::stable_sort(sequences, std::greater(), &Sequence::length);
    return sequences;
  }

  std::int64_t token_at(const Sequence& sequence, std::int64_t time) const {
    return sequence.start + (reversed_ ? sequence.length - 1 - time : time);
  }

  static std::int64_t running_at(const std::vector<Sequence>& sequences, std::int64_t time) {
    return std::ranges::count_if(sequences, [&](const Sequence& sequence) { return sequence.length > time; });
  }

  void forward(const Call& call, std::byte* scratch, const simd::Panels& weight,
               const std::vector<Sequence>& sequences) const {
    float* states = states_.in(scratch);
    for (std::int64_t time = 0; time < sequences[0].length; ++time) {
      const std::int64_t running = running_at(sequences, time);
      simd::multiply({states, DType::f32, running, width_, width_}, weight, {gates_.in(scratch), 4 * width_});
      for (std::int64_t i = 0; i < running; ++i) {
        const std::int64_t at = token_at(sequences[i], time) * width_;
        const float* before =
            time == 0 ? zeros_.in(scratch) : call.write(1) + token_at(sequences[i], time - 1) * width_;
        simd::lstm_step({width_, call.read(0) + 4 * at, gates_.in(scratch) + 4 * i * width_, before,
                         call.write(2) + 4 * at, call.write(1) + at, call.write(0) + at});
        std::copy_n(call.write(0) + at, width_, states + i * width_);
      }
    }
  }

  void backward(const Call& call, std::byte* scratch, const simd::Panels& weight,
                const std::vector<Sequence>& sequences) const {
    float* of_gates = gates_.in(scratch);
    for (std::int64_t time = sequences[0].length - 1; time >= 0; --time) {
      const std::int64_t running = running_at(sequences, time);
      for (std::int64_t i = 0; i < running; ++i) {
        const std::int64_t at = token_at(sequences[i], time) * width_;
        const float* before =
            time == 0 ? zeros_.in(scratch) : call.read(3) + token_at(sequences[i], time - 1) * width_;
        simd::lstm_step_back({width_, call.read(0) + 4 * at, call.read(3) + at, before, call.read(4) + at,
                              states_.in(scratch) + i * width_, cells_.in(scratch) + i * width_,
                              call.write(0) + 4 * at});
        std::copy_n(call.write(0) + 4 * at, 4 * width_, of_gates + 4 * i * width_);
      }
      simd::multiply({of_gates, DType::f32, running, 4 * width_, 4 * width_}, weight,
                     {states_.in(scratch), width_});
    }
  }

  bool is_forward_;
  bool reversed_;
  std::int64_t tokens_, length_, width_;
  ScratchLayout scratch_;
  FloatSlot states_, cells_, gates_, zeros_;  // In the backward pass, the first three hold gradients.
};

}  // namespace

Kernel lstm_kernel(const graph::Node& node) {
  const Lstm lstm(node);
  return {.run = lstm, .shared_scratch = lstm.shared_bytes(), .thread_scratch = lstm.thread_bytes()};
}

}  // namespace levin::cpu
