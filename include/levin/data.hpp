#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "levin/tensor.hpp"

namespace levin::nn {
struct BatchInputs;
}

#pragma GCC visibility push(default)

namespace levin {

/// One item of data. All examples of a batch have the same fields, and no two fields share a name. A field
/// has one type and shape throughout, but for the first axis of `tokens` and `targets`.
struct Example {
  using Fields = std::map<std::string, Array, std::less<>>;

  /// Of the example as a whole, such as an image or a label. In a batch: [examples, ...].
  Fields values;

  /// [length, ...], with a row for each token. In a batch: [rows, length, ...], several examples to a row.
  Fields tokens;

  /// The tokens at which something is predicted, such as masked words. There may be none.
  std::vector<std::int32_t> target_positions;

  /// [targets, ...], with a row for each of `target_positions`. In a batch: [targets, ...].
  Fields targets;
};

/// Which reading of a dataset an example is for. Draw what is random in it from these and its index.
struct Pass {
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
};

/// Order, batching, prefetching and resuming are the Trainer's work.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual std::int64_t size() const = 0;

  /// Is called from several threads. The same arguments must give the same example.
  virtual Example get(std::int64_t index, const Pass& pass) const = 0;

  /// A hash of the contents, by which a resumed run knows its data. With 0, the Trainer reads and hashes the
  /// examples: all of them, or a sample of 65,536 or of 256 MiB.
  virtual std::uint64_t fingerprint() const { return 0; }
};

/// A dataset that is held in memory.
class ExampleList : public Dataset {
 public:
  explicit ExampleList(std::vector<Example> examples) : examples_(std::move(examples)) {}

  std::int64_t size() const override { return static_cast<std::int64_t>(examples_.size()); }
  Example get(std::int64_t index, const Pass& pass) const override;
  std::uint64_t fingerprint() const override;

 private:
  std::vector<Example> examples_;
};

/// Training data that can only be read in order, and whose length need not be known. Any shuffling is its own
/// work. One thread at a time calls it, a few batches ahead of their use. Each worker reads all of it.
class ExampleStream {
 public:
  virtual ~ExampleStream() = default;

  /// Goes to the start of a pass. For a run to resume exactly, the same pass must give the same examples.
  virtual void restart(const Pass& pass) = 0;

  /// Nothing at the end of the pass, if it has one.
  virtual std::optional<Example> next() = 0;

  /// Follows `restart` in a resume. Override it if there is a quicker way than reading.
  virtual void skip(std::int64_t count);

  /// As in `Dataset`. With 0, a resume reads again what the run has read of the first pass, to compare it.
  virtual std::uint64_t fingerprint() const { return 0; }
};

/// Examples as a model sees them: packed, and padded to one of a few shapes. `mean`, metrics and
/// predictions leave the padding out by themselves.
class Batch {
 public:
  explicit Batch(const nn::BatchInputs& inputs) : inputs_(&inputs) {}

  Tensor operator[](std::string_view field) const;
  bool has(std::string_view field) const;

  /// `i32` [rows, length], for `attention`: an id for each example, and 0 at padding.
  Tensor segments() const;

  /// `i32` [rows, length]: each token's position in its own example.
  Tensor positions() const;

  /// These take `x` [rows, length, ...], and give [examples, ...], [targets, ...] and [examples, ...]. Work
  /// on tokens that the first two do not read is left out where that is exact.
  Tensor first_tokens(const Tensor& x) const;
  Tensor at_targets(const Tensor& x) const;
  Tensor mean_over_tokens(const Tensor& x) const;

  /// From [rows, length, ...] to [examples, ...].
  Tensor last_tokens(const Tensor& x) const;

  /// From [rows, length, ...] to [examples, ...], and back: each token gets its example's row.
  Tensor sum_over_tokens(const Tensor& x) const;
  Tensor to_tokens(const Tensor& x) const;

  /// `i32` [examples]: each one's place in the whole batch, which is its row in what `Step::gather` gives.
  Tensor places() const;

  /// `f32` [examples, ...], with `shape` for each example. It can be a first state, or the shape of noise.
  Tensor zeros(Shape shape) const;

  /// For examples that join n sequences, such as a query and a passage. `starts` is `i32` [examples, n]:
  /// where each begins, from 0 upwards. In the result each sequence is an example, with its own segment and
  /// positions. It has only the fields of tokens and targets.
  Batch split(const Tensor& starts) const;

 private:
  friend class Step;

  const nn::BatchInputs* inputs_;
  std::shared_ptr<const nn::BatchInputs> split_inputs_;
};

}  // namespace levin

#pragma GCC visibility pop
