#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "train/step/layout_check.hpp"
#include "train/step/programs.hpp"
#include "train/step/slots.hpp"

namespace levin::train {

nn::Split split_for(const graph::BackendTraits& traits, int parts);

/// The first number of parts from `least` on that `fits`, in few tries; or else `most`.
int fewest_that_fit(int least, int most, const std::function<bool(int)>& fits);

/// What a choice of parts may count on. The rest is for a longer batch, and for a checkpoint on its way.
constexpr std::int64_t usable_share(std::int64_t free_bytes) { return free_bytes / 10 * 9; }

std::vector<nn::BatchLayout> layouts_for(const nn::BatchContents& contents,
                                         const graph::BackendTraits& traits, int parts);

struct CompiledProgram {
  ProgramKind kind = ProgramKind::whole_step;
  /// Null while there is a `compilation`.
  std::unique_ptr<graph::Executable> executable;
  std::unique_ptr<graph::Compilation> compilation;
  std::shared_ptr<const MeanNames> names;
  std::vector<nn::TrackedMetric> metrics;

  /// As in `BuiltProgram`. The first is on the host, and null if there is nothing to check.
  std::unique_ptr<graph::Executable> range_checks;
  std::vector<RangeChecks::Complaint> complaints;
  bool may_depend_on_layout = false;

  /// The inputs after those of the batch, and once the program is known to fit, their buffers.
  std::vector<Tensor> slot_inputs;
  std::vector<graph::BufferPtr*> slots;
  graph::BufferPtr* batch_seed = nullptr;  ///< That of `slot::kBatchSeed`, if the program draws anything.
  bool ready = false;

  std::uint64_t last_use = 0;
};

/// One run of a program.
struct ProgramCall {
  std::shared_ptr<CompiledProgram> compiled;
  std::size_t part = 0;
};

/// Compiles the programs that a batch needs, keeps them, and refuses those that cannot fit in memory.
/// Threads may share one.
class ProgramCache {
 public:
  ProgramCache(graph::Backend& backend, Slots& slots, ProgramBuilder builder);

  /// What to run for a batch, in order. All of its slots exist.
  std::vector<ProgramCall> calls(Purpose purpose, const PreparedBatch& batch);

  /// Throws `InputError` for a label or an id of the batch that is out of range.
  void check_ranges(std::span<const ProgramCall> calls, const PreparedBatch& batch) const;

  /// Drops the training programs, if this step needs others.
  void enter(std::int64_t step);

  /// The fewest parts, from `least` on, in which such a batch can be trained. If none fits, the most there
  /// can be.
  int fewest_parts(const nn::BatchContents& contents, int least, bool copies_state);

  /// Starts to compile for parts of these layouts, in the background where the back end can.
  void start_compiling(Purpose purpose, std::span<const nn::BatchLayout> layouts);

  /// The same, and whether all are compiled after a wait of about `time`.
  bool wait_for(Purpose purpose, std::span<const nn::BatchLayout> layouts, std::chrono::milliseconds time);

  /// Makes the batch's slots exist, without waiting for its programs and so without a check of memory.
  void open_slots(Purpose purpose, const PreparedBatch& batch);

  /// The model's own that training on such a batch reads. It makes no slot.
  std::vector<nn::ParameterPtr> parameters_for(const PreparedBatch& batch);

  /// See `ProgramBuilder`.
  void use_exact_products() { builder_.use_exact_products(); }
  DType products() const { return builder_.products(); }

  const Model& model() const { return builder_.model(); }
  bool is_frozen(const nn::ParameterPtr& parameter);
  std::vector<ParameterInfo> summary() const;
  int compiles() const;

 private:
  struct Key {
    ProgramKind kind;
    nn::BatchLayout layout;
    std::size_t turn;

    auto operator<=>(const Key&) const = default;
  };

  std::shared_ptr<CompiledProgram> compiled(ProgramKind kind, const nn::BatchLayout& layout,
                                            std::size_t turn);
  std::vector<ProgramCall> start_all(Purpose purpose, std::span<const nn::BatchLayout> layouts);
  std::vector<ProgramCall> compile_all(Purpose purpose, std::span<const nn::BatchLayout> layouts);
  std::int64_t more_bytes_for(std::span<const ProgramCall> calls) const;
  void check_memory(Purpose purpose, const PreparedBatch& batch, std::span<const ProgramCall> calls);
  void check_layout(Purpose purpose, const PreparedBatch& batch, std::span<const ProgramCall> calls);
  void open_slots(CompiledProgram& program);
  void make_ready(CompiledProgram& program);

  graph::Backend* backend_;
  Slots* slots_;
  ProgramBuilder builder_;
  std::unique_ptr<graph::Backend> host_;  // For the checks.

  mutable std::mutex mutex_;
  std::map<Key, std::shared_ptr<CompiledProgram>> programs_;
  std::map<LayoutUse, LayoutCheck> layout_checks_;
  std::uint64_t uses_ = 0;
  int compiles_ = 0;
  /// The most that a program in use needs beyond its inputs.
  std::int64_t working_bytes_ = 0;
};

}  // namespace levin::train
