#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "train/step/compiled_model.hpp"
#include "train/step/draft.hpp"
#include "train/step/update.hpp"

namespace levin::train {

/// "Totals" are a sum and a weight for each term of the loss and of the logs.
enum class ProgramKind : std::uint8_t {
  whole_step,     // -> as `update`
  loss_weights,   // Adds a part's to their slot.
  part_gradient,  // Adds a part's gradients and totals to their slots.
  update,         // -> as `add_update` has it. It takes no batch.
  evaluate,       // -> totals, then the values and row keys of each tracked tensor
  predict,        // -> the values and row keys of each result

  // For a batch in parts, whose model calls `Step::gather`. The loss is then a function of the gathered
  // tensors, and each part's gradient follows from theirs (Gao and others, 2021).
  gather,              // Adds a part's rows to their slots.
  gathered_gradient,   // Adds the gradient of a part's loss by those slots to others.
  gather_to_evaluate,  // The same as `gather`, without dropout.
  evaluate_part,       // -> as `evaluate`
};

constexpr bool is_for_training(ProgramKind kind) {
  return kind != ProgramKind::evaluate && kind != ProgramKind::predict &&
         kind != ProgramKind::gather_to_evaluate && kind != ProgramKind::evaluate_part;
}

/// Traces a model and makes programs of it. It needs no device.
class ProgramBuilder {
 public:
  ProgramBuilder(Model model, StepSettings settings, graph::BackendTraits traits);

  /// `update` must come after a `part_gradient`, and a turn after the first. The first turn's totals are of
  /// all that the model reports, and a later one's of its own loss alone.
  BuiltProgram build(ProgramKind kind, const nn::BatchLayout& layout, std::size_t turn = 0);

  /// A training step has one for each loss that its optimizers lower.
  std::size_t turns() const { return turns_.size(); }

  /// Gives products 32-bit operands. It must come before any program is built.
  void use_exact_products() { settings_.types.products = DType::f32; }
  DType products() const { return settings_.types.products; }

  /// Whether the loss calls `Step::gather`.
  bool gathers(const nn::BatchLayout& layout, bool training);

  /// Returns whether training programs for this step differ from those that were built before.
  bool enter(std::int64_t step);

  const Model& model() const { return model_; }

  /// In the step that was entered last.
  bool is_frozen(const nn::ParameterPtr& parameter) { return !weights_.changes(weights_.of(parameter)); }

  /// The weight that a slot holds, or null.
  const Weight* weight_in(std::string_view slot_name) const;

  /// Those that the training loss reads, once that has been traced.
  std::vector<ParameterInfo> summary() const;

 private:
  struct Traced;

  // The turn's first trace settles all but `loss`, and those for other shapes must agree.
  struct Turn {
    std::string loss;
    std::vector<ParameterInfo> summary;
    std::vector<TrainedParameter> trained;
    std::shared_ptr<const MeanNames> names;
  };

  Traced trace_loss(Draft& draft, ProgramKind kind);
  Traced bind_weights(Draft& draft, std::span<const Tensor> roots, bool training);
  std::vector<Tensor> differentiate(Draft& draft, const Traced& traced, Tensor objective,
                                    std::span<const Tensor> sources) const;
  std::vector<Tensor> gradients_of(Draft& draft, const Traced& traced, const Tensor& objective);
  bool is_trained_in(const Turn& turn, const Weight& weight) const;
  void expect_same_as_before(Turn& turn, const Traced& traced, std::vector<ParameterInfo> summary,
                             const std::vector<bool>& has_gradient);

  void add_whole_step(Draft& draft);
  void add_loss_weights(Draft& draft);
  void add_part_gradient(Draft& draft);
  void add_accumulated_update(Draft& draft);
  void add_gather(Draft& draft, ProgramKind kind);
  void add_gathered_gradient(Draft& draft);
  void add_evaluation(Draft& draft, ProgramKind kind);
  void add_prediction(Draft& draft);

  Model model_;
  StepSettings settings_;
  graph::BackendTraits traits_;
  Weights weights_;
  std::map<bool, bool> gathers_;  // By whether it is in training.
  std::vector<Turn> turns_;
};

}  // namespace levin::train
