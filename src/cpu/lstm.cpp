// However the sequences lie in their rows, a task takes several of them side by side, a token at a time.

#include "cpu/simd/lstm.hpp"

#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/simd/product.hpp"
#include "cpu/simd/rows.hpp"

namespace levin::cpu {
namespace {

constexpr std::int64_t kMostSequences = 8 * simd::kStripRows;  // of a task

// Places among the operands. Only the gradient has the last two.
constexpr int kInitial = 3;
constexpr int kStates = 4;
constexpr int kCotangent = 5;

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
        hidden_(scratch_.add(kMostSequences * width_)),
        cells_(scratch_.add(kMostSequences * width_)),
        gates_(scratch_.add(kMostSequences * 4 * width_)) {}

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
  // From the longest down. The results at padding, and all of the initial states' gradient, are zeroed on the
  // way.
  std::vector<Sequence> find_sequences(const Call& call) const {
    const auto* segments = call.read<std::int32_t>(2);
    std::vector<Sequence> sequences;
    for (std::int64_t token = 0; token < tokens_; ++token) {
      if (!is_forward_ || segments[token] <= 0)
        std::fill_n(call.write(is_forward_ ? 0 : 1) + token * 2 * width_, 2 * width_, 0.0F);
      if (segments[token] <= 0) {
        std::fill_n(call.write(is_forward_ ? 1 : 0) + token * 4 * width_, 4 * width_, 0.0F);
        continue;
      }
      if (token % length_ == 0 || segments[token] != segments[token - 1]) sequences.push_back({token});
      ++sequences.back().length;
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

  // The state from which a sequence goes on at `time`.
  const float* state_before(const Call& call, const Sequence& sequence, std::int64_t time) const {
    if (time == 0) return call.read(kInitial) + token_at(sequence, 0) * 2 * width_;
    return (is_forward_ ? call.write(0) : call.read(kStates)) + token_at(sequence, time - 1) * 2 * width_;
  }

  void forward(const Call& call, std::byte* scratch, const simd::Panels& weight,
               const std::vector<Sequence>& sequences) const {
    float* hidden = hidden_.in(scratch);
    for (std::int64_t time = 0; time < sequences[0].length; ++time) {
      const std::int64_t running = running_at(sequences, time);
      for (std::int64_t i = 0; i < running; ++i)
        std::copy_n(state_before(call, sequences[i], time), width_, hidden + i * width_);
      simd::multiply({hidden, DType::f32, running, width_, width_}, weight, {gates_.in(scratch), 4 * width_});
      for (std::int64_t i = 0; i < running; ++i) {
        const std::int64_t at = token_at(sequences[i], time) * width_;
        float* state = call.write(0) + 2 * at;
        simd::lstm_step({width_, call.read(0) + 4 * at, gates_.in(scratch) + 4 * i * width_,
                         state_before(call, sequences[i], time) + width_, call.write(1) + 4 * at,
                         state + width_, state});
      }
    }
  }

  void backward(const Call& call, std::byte* scratch, const simd::Panels& weight,
                const std::vector<Sequence>& sequences) const {
    float* of_hidden = hidden_.in(scratch);
    float* of_cells = cells_.in(scratch);
    float* of_gates = gates_.in(scratch);
    for (std::int64_t time = sequences[0].length - 1; time >= 0; --time) {
      const std::int64_t running = running_at(sequences, time);
      for (std::int64_t i = 0; i < running; ++i) {
        const std::int64_t at = token_at(sequences[i], time) * width_;
        const float* cotangent = call.read(kCotangent) + 2 * at;
        simd::fold_into(simd::Fold::sum, cotangent + width_, width_, of_cells + i * width_);
        simd::lstm_step_back({width_, call.read(0) + 4 * at, call.read(kStates) + 2 * at + width_,
                              state_before(call, sequences[i], time) + width_, cotangent,
                              of_hidden + i * width_, of_cells + i * width_, call.write(0) + 4 * at});
        std::copy_n(call.write(0) + 4 * at, 4 * width_, of_gates + 4 * i * width_);
      }
      simd::multiply({of_gates, DType::f32, running, 4 * width_, 4 * width_}, weight, {of_hidden, width_});
    }
    for (std::int64_t i = 0; i < std::ssize(sequences); ++i) {
      float* of_initial = call.write(1) + token_at(sequences[i], 0) * 2 * width_;
      std::copy_n(of_hidden + i * width_, width_, of_initial);
      std::copy_n(of_cells + i * width_, width_, of_initial + width_);
    }
  }

  bool is_forward_;
  bool reversed_;
  std::int64_t tokens_, length_, width_;
  ScratchLayout scratch_;
  FloatSlot hidden_, cells_, gates_;  // In the backward pass, they hold gradients.
};

}  // namespace

Kernel lstm_kernel(const graph::Node& node) {
  const Lstm lstm(node);
  return {.run = lstm, .shared_scratch = lstm.shared_bytes(), .thread_scratch = lstm.thread_bytes()};
}

}  // namespace levin::cpu
