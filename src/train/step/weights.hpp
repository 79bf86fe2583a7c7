#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nn/parameter.hpp"
#include "train/step/adapters.hpp"
#include "train/step/compiled_model.hpp"

namespace levin::train {

/// A parameter as one run sees it.
struct Weight {
  nn::ParameterPtr parameter;
  DType storage = DType::f32;
  /// It changes in the steps after this one, or never.
  std::optional<std::int64_t> changes_after;
  bool is_averaged = false;
  bool is_divided = false;  ///< Each replica has only its part.
  bool has_adapter = false;
  bool is_adapter = false;

  /// Whether the run holds the model's only copy.
  bool is_lent() const { return !is_adapter && (changes_after || is_divided || has_adapter); }
};

/// Decides what a run does with each parameter, when a trace first reads it.
class Weights {
 public:
  Weights(const StepSettings& settings, int replicas);

  /// `roots` with the run's adapters, if it has any. After it, `of` takes all parameters behind the result.
  std::vector<Tensor> adapt(std::span<const Tensor> roots);

  const Weight& of(const nn::ParameterPtr& parameter);
  const Weight* named(std::string_view path) const;

  /// In the step that was entered last.
  bool changes(const Weight& weight) const { return weight.changes_after && *weight.changes_after < step_; }

  /// Returns whether that unfreezes anything, or freezes it again.
  bool enter(std::int64_t step);

  /// Refuses a pattern among the options that matches none of the parameters so far.
  void expect_matches() const;

 private:
  Weight decide(const nn::ParameterPtr& parameter, bool is_trained) const;
  bool is_frozen(const nn::Parameter& parameter) const;
  const Unfreezing* unfreezing_of(const std::string& path) const;

  UpdateOptions options_;
  std::vector<OptimizerPart> optimizer_parts_;
  DType storage_;
  std::uint64_t seed_;
  bool trains_;
  bool divides_;
  std::int64_t step_ = 1;
  std::map<std::string, Weight, std::less<>> weights_;
  std::vector<Adapter> adapters_;
};

}  // namespace levin::train
