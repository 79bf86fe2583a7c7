#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/backend.hpp"
#include "levin/accelerator.hpp"
#include "levin/callback.hpp"
#include "levin/model.hpp"
#include "levin/optimizers.hpp"
#include "levin/precision.hpp"
#include "nn/packing.hpp"
#include "nn/parameter.hpp"
#include "train/step/tally.hpp"
#include "workers/group.hpp"

namespace levin::train {

enum class Purpose : std::uint8_t { train, evaluate, predict };

struct StepSettings {
  TypePolicy types;
  std::uint64_t seed = 0;
  /// Without one, the model only evaluates and predicts.
  std::optional<Optimizer> optimizer;
  /// `accumulate` also splits the batches of evaluation and prediction.
  UpdateOptions update;
  Strategy strategy = Strategy::replicated;
  /// The processes that the back end's replicas are in, if they are not all in this one.
  workers::Group* group = nullptr;
};

/// A global batch on the devices. It can be used many times, and must not outlive the back end.
struct PreparedBatch {
  struct Part {
    nn::PartPlan plan;
    std::vector<graph::BufferPtr> buffers;
    std::vector<std::vector<Array>> arrays;  ///< What those were made from, for each local replica.
  };

  std::vector<Part> parts;
  std::vector<Example> sources;  ///< Those of other processes may be empty.
  nn::BatchContents contents;
  std::int64_t examples = 0;
  /// Without padding.
  std::int64_t tokens = 0;
  /// Outside training, batches with different numbers get different random draws.
  std::int64_t number = 0;

  std::vector<nn::BatchLayout> layouts() const;
};

struct StepOutcome {
  /// "loss", and what the model logged, before any of the step's updates.
  MetricValues metrics;
  /// Before clipping, and of all turns together.
  double gradient_norm = 0;
  /// The first step of this compiled_model, up to this one, that had a non-finite loss or norm and so no
  /// update.
  std::optional<std::int64_t> first_skipped_step;
  /// That of the step, if its precision has one. An overflow that lowers it does not count as a skipped step.
  std::optional<double> loss_scale;
};

/// A step that may still be running. It can be dropped unread, and must not outlive the back end.
class PendingStep {
 public:
  using Outputs = std::vector<graph::BufferPtr>;

  /// Takes what each turn's update gave, and the `names` of the first one's totals.
  PendingStep(graph::Backend& backend, std::shared_ptr<const MeanNames> names, std::vector<Outputs> turns);

  /// Waits for the device.
  StepOutcome fetch() const;

 private:
  graph::Backend* backend_;
  std::shared_ptr<const MeanNames> names_;
  std::vector<Outputs> turns_;
};

/// A model as compiled programs on one back end, with its weights and optimizer state.
///
/// `prepare` may be called from any thread at any time. `evaluate` and `predict` may run on several threads
/// at once, but not beside the other members, which belong to one thread. With a group, all workers must make
/// the same calls in the same order, and on one thread: `prepare` too.
class CompiledModel {
 public:
  CompiledModel(graph::Backend& backend, Model model, StepSettings settings);

  /// Does what `finish` does, and drops its errors.
  ~CompiledModel();
  CompiledModel(const CompiledModel&) = delete;
  CompiledModel& operator=(const CompiledModel&) = delete;

  const graph::BackendTraits& traits() const;

  /// Gives products 32-bit operands after all. It must come before any compile.
  void use_exact_products();

  /// The number of parts that batches are split into.
  int parts() const;

  /// Makes that the fewest, from `least` on, in which all workers can train on a batch like `examples`, of
  /// which all are read, once all is unfrozen. `copies_state` leaves room for what `export_state` gives. No
  /// batch may be in preparation, and `enter` must follow.
  void choose_parts(std::span<const Example> examples, int least = 1, bool copies_state = false);

  /// Unfreezes what is due in `step`. The state is then that of a run whose last step this was.
  void enter(std::int64_t step);

  /// Which examples of a global batch of `count` go to this process.
  std::vector<bool> own_examples(std::int64_t count) const;

  /// Splits, packs and uploads one global batch, which must not be empty. It reads only `own_examples`.
  PreparedBatch prepare(std::span<const Example> examples) const;

  /// The model's own that training reads. It starts to compile, and leaves the weights where they are.
  std::vector<nn::ParameterPtr> model_parameters(const PreparedBatch& first);

  /// Compiles the step for `first`, refuses it if it cannot fit in memory, and only then moves the weights to
  /// the devices. It trains nothing. It must come before `parameters` and the state's export and import;
  /// `train` does the same if need be.
  void start(const PreparedBatch& first);

  /// The same for a run that will save its state and take no step. It does not wait for the compile.
  void start_to_save(const PreparedBatch& first);

  /// Starts to compile for a batch that is to come, of which all examples are read. No other worker takes
  /// part.
  void expect(Purpose purpose, std::span<const Example> examples);

  /// Starts to compile for the batch, and tells whether that is over after a wait of about `time`.
  bool wait_for_compile(Purpose purpose, const PreparedBatch& batch, std::chrono::milliseconds time);

  /// Why the batch's programs lack the fused attention that they were to have, or nothing.
  std::string refusal_of_flash_attention(Purpose purpose, const PreparedBatch& batch);

  /// One optimizer step, without waiting for the device. `step` names it, in random draws and in
  /// `first_skipped_step`. `learning_rate` is the optimizer's rate times the schedule's factor.
  PendingStep train(const PreparedBatch& batch, std::int64_t step, double learning_rate);

  /// Lets `first_skipped_step` start afresh.
  void forget_skipped_steps();

  /// For a batch that made `step` be skipped: as `Inspection::first_non_finite`. It is empty unless this
  /// process is one replica that runs synchronously.
  std::string find_non_finite(const PreparedBatch& batch, std::int64_t step);

  /// Adds the batch's loss, logged means and metrics to `tally`.
  void evaluate(const PreparedBatch& batch, Tally& tally);

  /// One for each example, in their order.
  std::vector<Prediction> predict(const PreparedBatch& batch);

  /// "weights/<path>", "optimizer/<state>/<path>" and "optimizer/count", in their stored types, and the same
  /// on any devices. Later steps do not change the arrays. A worker that has no use for them must still give
  /// its parts to the others, and can leave out `keep`.
  NamedArrays export_state(bool keep = true) const;

  /// By their paths, averaged and merged as the parameters will have them. Other workers take part only if
  /// the weights are divided.
  NamedArrays export_weights() const;

  /// Takes what that gave, for a run that has taken its last step.
  void import_weights(const NamedArrays& weights);

  /// After the last step: gives each worker the whole of weights that are divided, for its `Parameters`.
  void gather_weights();

  /// A hash of the weights that such a run of `batch` reads.
  std::uint64_t fingerprint(Purpose purpose, const PreparedBatch& batch);

  /// Takes what `export_state` gave, in any precision. Throws `InputError`, having changed nothing, if a
  /// name or a shape differs.
  void import_state(NamedArrays state);

  /// The size of what `export_state` gives.
  std::int64_t state_bytes() const;

  /// Those that the loss reads, in the order in which they were made.
  std::vector<ParameterInfo> parameters() const;

  /// Is told of the kernels of later runs. An empty one ends that.
  void set_profile(graph::ProfileSink sink);

  /// The number of programs compiled so far.
  int compiles() const;

  /// Puts the trained weights back into their `Parameters`. Nothing can run after it.
  void finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// A training step that is neither compiled nor given any memory.
struct StepPlan {
  /// In the order in which they run. Each turn has one, or with accumulation the loss weights, the gradient
  /// of the largest part (which runs `parts` times) and the update.
  std::vector<graph::Program> programs;
  int parts = 1;
  std::int64_t parameter_count = 0;
  std::int64_t trained_count = 0;

  /// Bytes on each replica. `Executable::memory` has the temporary ones.
  std::int64_t weight_bytes = 0;
  std::int64_t optimizer_bytes = 0;
  std::int64_t gradient_sum_bytes = 0;
  std::int64_t batch_bytes = 0;
};

StepPlan plan_step(const graph::BackendTraits& traits, const Model& model, const StepSettings& settings,
                   std::span<const Example> examples);

}  // namespace levin::train
