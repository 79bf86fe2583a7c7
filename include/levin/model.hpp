#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "levin/data.hpp"
#include "levin/ops.hpp"
#include "levin/parameters.hpp"

namespace levin::nn {
struct StepRecord;
}

#pragma GCC visibility push(default)

namespace levin {

/// A sum of means. Each is divided once, over the whole batch or the whole evaluation, so the result does not
/// depend on how examples are shared among devices and parts. A term of weight zero counts as zero.
struct Loss {
  /// Two scalars. No gradient flows through the weight.
  struct Term {
    Tensor sum;
    Tensor weight;
  };

  std::vector<Term> terms;
};

Loss operator+(Loss a, const Loss& b);
Loss operator*(double factor, Loss loss);
inline Loss operator*(Loss loss, double factor) { return factor * std::move(loss); }

/// The mean of all elements that are neither padding, nor computed from a label that is `kIgnoredLabel`.
Loss mean(const Tensor& values);

/// The same, with `weights` that broadcast to `values`. An element of weight zero may hold anything.
Loss mean(const TensorArg& values, const Tensor& weights);

using MetricValues = std::map<std::string, double>;

/// A figure that is not a mean, such as F1 or a correlation. It is computed on the host.
class Metric {
 public:
  virtual ~Metric() = default;

  /// Takes an array [n, ...] for each tensor that was tracked: its rows in input order, without padding and
  /// without those whose label is `kIgnoredLabel`.
  virtual void update(std::span<const Array> arrays) = 0;

  /// Takes in what another metric of the same type has seen, for a program that joins the `Result::tracked`
  /// of several evaluations. A run never calls it, so it may be left out, and then throws.
  virtual void merge(const Metric& other);

  virtual MetricValues compute() const = 0;
};

/// What a model knows of the step that it is traced for, and where it leaves what it measures.
class Step {
 public:
  explicit Step(nn::StepRecord& record) : record_(&record) {}

  bool training() const;

  /// A `u32` scalar for `dropout` and sampling.hpp: a hash of the run's seed, the site's path, and the number
  /// of the step or, outside training, of the batch. A site that is used again within a step, as in a shared
  /// layer, gets another.
  Tensor seed(const Scope& site) const;

  /// For a loss in which examples meet, such as one with in-batch negatives. From `x` [examples, ...] it
  /// gives the rows of all parts, devices and workers in `f32`, in the batch's order and perhaps followed by
  /// zeros. Gradients flow back to each row's own example.
  ///
  /// Under accumulation that costs one more forward pass, if the loss reads `x` only through the result, as
  /// in `take(all, batch.places())`. There `x` must not depend on another gathered tensor.
  Tensor gather(const Batch& batch, const Tensor& x);

  /// Reports a mean, such as `mean(equal(prediction, label))`, beside the loss.
  void log(std::string name, Loss value);

  /// In an evaluation, feeds the rows of `tensors` to a copy of `metric`, and reports what that computes.
  template <std::derived_from<Metric> M>
  void track(std::string name, M metric, std::vector<Tensor> tensors) {
    add_metric(
        std::move(name), [metric = std::move(metric)] { return std::make_unique<M>(metric); },
        std::move(tensors));
  }

 private:
  friend struct nn::StepRecord;

  void add_metric(std::string name, std::function<std::unique_ptr<Metric>()> make,
                  std::vector<Tensor> tensors);

  nn::StepRecord* record_;
};

template <class M>
concept HasLoss = requires(const M& model, Step& step, const Batch& batch) {
  { model.loss(step, batch) } -> std::same_as<Loss>;
};

template <class M>
concept HasForward = requires(const M& model, Step& step, const Batch& batch) {
  std::vector<Tensor>{model.forward(step, batch)};
};

/// Any object with one or both of these members, which are traced once for each shape of batch:
///
///     Loss loss(Step&, const Batch&) const;       // to train and evaluate
///     Tensor forward(Step&, const Batch&) const;  // to predict; or std::vector<Tensor>
///
/// It refers to an object that has a name, which must outlive it, and keeps a temporary.
class Model {
 public:
  template <class M>
  requires(HasLoss<std::remove_cvref_t<M>> || HasForward<std::remove_cvref_t<M>>) &&
      (!std::same_as<std::remove_cvref_t<M>, Model>)Model(M&& model) {  // NOLINT(google-explicit-constructor)
    using Plain = std::remove_cvref_t<M>;
    std::shared_ptr<const Plain> held;
    if constexpr (std::is_lvalue_reference_v<M>) {
      held = std::shared_ptr<const Plain>(std::shared_ptr<void>(), &model);
    } else {
      held = std::make_shared<Plain>(std::forward<M>(model));
    }
    if constexpr (HasLoss<Plain>) {
      loss_ = [held](Step& step, const Batch& batch) { return held->loss(step, batch); };
    }
    if constexpr (HasForward<Plain>) {
      forward_ = [held](Step& step, const Batch& batch) {
        return std::vector<Tensor>{held->forward(step, batch)};
      };
    }
  }

  /// These throw if the object lacks the member.
  Loss loss(Step& step, const Batch& batch) const;
  std::vector<Tensor> forward(Step& step, const Batch& batch) const;

  bool has_loss() const { return loss_ != nullptr; }

 private:
  std::function<Loss(Step&, const Batch&)> loss_;
  std::function<std::vector<Tensor>(Step&, const Batch&)> forward_;
};

/// One example's part of each tensor that `forward` returned: [...] of a tensor [examples, ...], and
/// [its tokens, ...] or [its targets, ...] of one that has a row for each of those.
using Prediction = std::vector<Array>;

}  // namespace levin

#pragma GCC visibility pop
