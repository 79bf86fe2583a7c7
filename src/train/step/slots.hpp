#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "graph/backend.hpp"
#include "train/step/programs.hpp"

namespace levin::train {

/// The buffers that outlast a run of a program: weights, optimizer state and sums. See draft.hpp.
class Slots {
 public:
  explicit Slots(graph::Backend& backend) : backend_(&backend) {}

  /// Gives the weights back, and drops any error.
  ~Slots();
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;

  bool contains(std::string_view name) const { return slots_.contains(name); }

  /// Makes an input's slot if it is new, from `weight` if that is not null. The reference stays valid.
  graph::BufferPtr& open(const Tensor& input, const Weight* weight);

  /// Copies again each parameter that the run only reads, and that has changed since it was last copied.
  void refresh_copies();

  /// Tells the parameters that the run holds that it has changed them, with products of this type.
  void note_changes(DType products);

  /// Replaces the contents, if some program has the slot. Hold `mutex()` for it.
  void fill(std::string_view name, const Array& values);

  /// Counts a slot as state if it holds a weight or the optimizer's. Only training programs call it, so that
  /// the state does not depend on whether an evaluation has run.
  void mark_state(const std::string& name);

  /// See `CompiledModel`.
  NamedArrays export_state(bool keep) const;
  NamedArrays export_weights() const;
  std::uint64_t fingerprint() const;
  void import_state(NamedArrays state);
  void import_weights(const NamedArrays& weights);
  void gather_weights();
  std::int64_t state_bytes() const;

  /// What the next training step reads, rather than its average.
  Array weight_in_training(nn::Parameter& parameter) const;

  /// Ends the loan of each parameter and frees all slots. Then throws the first error, if any.
  void give_back();

  /// `Parameters` reaches into the slots from any thread. So hold this to run a program: shared, unless the
  /// program updates them.
  std::shared_mutex& mutex() const { return mutex_; }

 private:
  struct Slot {
    graph::BufferPtr buffer;
    Weight weight;      ///< Without a parameter in other slots.
    graph::Type whole;  ///< Of all replicas' parts together, if the slot is sharded.
    bool is_sharded = false;
    std::optional<Array> gathered;  ///< The last result of `gather_weights`.
    std::uint64_t version = 0;      ///< Of the parameter, if the slot has a copy of it.
  };

  graph::BufferPtr upload(const Array& values, DType dtype) const;
  graph::BufferPtr upload_parts(const Array& values, const graph::Type& part) const;
  Array download_whole(const Slot& slot) const;
  graph::BufferPtr first_contents(const std::string& name, const graph::Type& type,
                                  const Weight* weight) const;
  void assign(Slot& slot, const Array& values) const;
  Array result_of(const std::string& path, bool averaged = true) const;
  void set_result(const std::string& path, const Array& values);
  nn::Parameter::Loan loan_of(Slot& slot);
  std::map<std::string, std::string> slots_by_saved_name() const;
  std::vector<std::string> model_paths() const;
  void check_state(const NamedArrays& state) const;

  graph::Backend* backend_;
  std::map<std::string, Slot, std::less<>> slots_;
  std::vector<Slot*> copies_;  // Of the parameters that the run only reads.
  std::set<std::string> state_names_;
  mutable std::map<std::pair<DType, Shape>, std::unique_ptr<graph::Executable>> gatherers_;
  mutable std::shared_mutex mutex_;
};

}  // namespace levin::train
