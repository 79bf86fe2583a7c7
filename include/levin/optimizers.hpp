#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "levin/ops.hpp"

#pragma GCC visibility push(default)

namespace levin {

/// One parameter's step. An optimizer replaces `weight` and `state` with their next values. All is `f32`,
/// however it is stored.
struct Update {
  std::string name;
  Tensor weight;
  std::vector<Tensor> state;  ///< In the order of the optimizer's `state()`.
  Tensor gradient;            ///< Of the whole batch, after clipping.
  Tensor learning_rate;       ///< A scalar, after the schedule and the parameter's group.
  Tensor count;               ///< A scalar: 1 in the first update. Skipped steps do not count.
  std::optional<double> group_decay;

  /// Whether it is a hidden layer's matrix: the model only multiplies by it, and another layer follows. So an
  /// embedding table is not, nor is the last layer.
  bool is_hidden = false;

  /// The decay that this parameter gets: its group's if that has one, else `usual` for a matrix, and none for
  /// a bias or a norm.
  double weight_decay(double usual) const { return group_decay.value_or(weight.rank() >= 2 ? usual : 0); }
};

/// With momentum, and with decay added to the gradient.
struct SGD {
  double learning_rate = 1e-2;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;

  std::vector<std::string> state() const;
  void update(Update& update) const;
  std::string describe() const;
};

/// With decay added to the gradient.
struct Adam {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;

  std::vector<std::string> state() const;
  void update(Update& update) const;
  std::string describe() const;
};

/// Adam with decay taken from the weight itself.
struct AdamW {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;

  std::vector<std::string> state() const { return Adam().state(); }
  void update(Update& update) const;
  std::string describe() const;
};

/// AdamW for large batches: each matrix's step is scaled to the norm of its weights.
struct LAMB {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-6;
  double weight_decay = 0.01;

  std::vector<std::string> state() const { return Adam().state(); }
  void update(Update& update) const;
  std::string describe() const;
};

/// Muon (Jordan and others, 2024) for hidden matrices, and AdamW for all other parameters. A matrix moves
/// along its momentum with all singular values made about equal, by as much as AdamW would move it, so the
/// two share a rate. That is `torch.optim.Muon` with `adjust_lr_fn="match_rms_adamw"`.
struct Muon {
  double learning_rate = 1e-3;
  double momentum = 0.95;
  bool nesterov = true;
  double beta1 = 0.9;  ///< This and the next two are AdamW's.
  double beta2 = 0.98;
  double epsilon = 1e-8;
  double weight_decay = 0.01;

  std::vector<std::string> state() const { return Adam().state(); }
  std::vector<std::string> state_for(const Update& update) const;
  void update(Update& update) const;
  std::string describe() const;
};

/// `state()` names the tensors that are kept for each parameter, which have its shape and start at zero.
/// Where that depends on the parameter, an optional `state_for(update)` is asked in its place. `describe()`
/// gives the name and settings, by which a resumed run knows its optimizer: keep its wording.
template <class O>
concept OptimizerRule = requires(const O& rule, Update& update) {
  { rule.learning_rate } -> std::convertible_to<double>;
  { rule.state() } -> std::convertible_to<std::vector<std::string>>;
  { rule.describe() } -> std::convertible_to<std::string>;
  rule.update(update);
};

struct OptimizerPart;

/// A copy of one of the above, or of your own struct with the same members.
class Optimizer {
 public:
  template <OptimizerRule O>
  Optimizer(const O& rule)  // NOLINT(google-explicit-constructor)
      : learning_rate_(rule.learning_rate),
        state_(rule.state()),
        description_(rule.describe()),
        update_([rule](Update& update) { rule.update(update); }) {
    if constexpr (requires(const Update& update) { rule.state_for(update); })
      state_for_ = [rule](const Update& update) { return rule.state_for(update); };
  }

  double learning_rate() const { return learning_rate_; }
  const std::vector<std::string>& state() const { return state_; }
  std::vector<std::string> state_for(const Update& update) const {
    return state_for_ ? state_for_(update) : state_;
  }
  const std::string& describe() const { return description_; }
  void update(Update& update) const { update_(update); }

  /// What `combine_optimizers` made it of, or null.
  const std::vector<OptimizerPart>* parts() const { return parts_.get(); }

 private:
  friend struct CombinedOptimizer;

  double learning_rate_;
  std::vector<std::string> state_;
  std::string description_;
  std::function<void(Update&)> update_;
  std::function<std::vector<std::string>(const Update&)> state_for_;
  std::shared_ptr<const std::vector<OptimizerPart>> parts_;
};

/// An optimizer for some of a model's parameters.
struct OptimizerPart {
  std::string pattern;  ///< As `Parameters::freeze` takes it. A parameter belongs to the first that matches.
  Optimizer optimizer;
  /// What it lowers: the model's loss, or a mean that the model gives to `Step::log` under this name.
  std::string loss = "loss";
};

/// Several optimizers as one. Those that lower the same loss update together. Each further loss gets a turn
/// of its own within the step, in this order, on the same batch and with the weights that the turn before
/// left. The result's rate is the highest of theirs, and a schedule scales them all.
Optimizer combine_optimizers(std::vector<OptimizerPart> parts);

/// Other settings for some parameters. A parameter belongs to the first group that matches it.
struct ParameterGroup {
  std::string pattern;  ///< As `Parameters::freeze` takes it.
  double rate_factor = 1;
  std::optional<double> weight_decay;
};

/// Keeps some parameters frozen for the first steps. Their optimizer state begins after those.
struct Unfreezing {
  std::string pattern;  ///< As `Parameters::freeze` takes it.
  std::int64_t after_step = 0;
};

/// How a batch becomes an update.
struct UpdateOptions {
  /// For `accumulate`: the fewest parts that fit in memory.
  static constexpr int kFewestParts = -1;

  int accumulate = 1;     ///< Compute the batch in this many parts, to save memory.
  double clip_norm = 0;   ///< Scale the gradients down to this global norm. 0 is no limit.
  double clip_value = 0;  ///< Then clamp each element to this size. 0 is no limit.
  std::vector<ParameterGroup> groups;

  /// Keeps about one activation for each layer, and computes the others again in the backward pass.
  bool recompute = false;

  /// Patterns of parameters that this run does not train.
  std::vector<std::string> freeze;
  std::vector<Unfreezing> unfreeze;

  /// If above 0, trains only the last layer, and an update of this rank to each hidden matrix (LoRA). The
  /// model's parameters get the merged weights.
  int lora_rank = 0;

  /// If above 0, the decay of a moving average of the weights. It is what validation measures, and what the
  /// model's parameters get.
  double average_weights = 0;
};

/// The factor on the learning rate when `done` of `total` steps are done.
using Schedule = std::function<double(std::int64_t done, std::int64_t total)>;

/// Each rises from 0 to 1 over `warmup` steps, or over that fraction of all steps if it is below 1. The last
/// two then fall to 0.
Schedule constant_schedule(double warmup = 0);
Schedule linear_schedule(double warmup = 0);
Schedule cosine_schedule(double warmup = 0);

/// Warm-up, stable, decay: it stays at 1, and falls linearly to 0 over the last `decay` of the steps that
/// follow the warm-up.
Schedule wsd_schedule(double warmup = 0, double decay = 0.6);

}  // namespace levin

#pragma GCC visibility pop
