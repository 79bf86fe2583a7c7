#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "levin/models/config.hpp"
#include "levin/tasks/masked_text.hpp"
#include "levin/tasks/training.hpp"

namespace levin::tasks {

/// How long a run is, in what its rate and its regularization depend on.
struct RunSize {
  std::int64_t steps = 10000;
  std::int64_t tokens_per_step = 4096;
  std::int64_t passes = 1;  ///< Over the corpus.
};

/// What pretraining does where no flag says otherwise. docs/pretraining.md gives the reasons.
class PretrainingRecipe {
 public:
  /// Throws `InputError` for an unknown one.
  explicit PretrainingRecipe(std::string_view name);

  bool is_modern() const { return is_modern_; }

  models::Config new_model(std::string_view size) const;
  ExampleOptions examples(const models::Config& config) const;

  /// The length of a run on so many `examples`, for a model of so many `weights`.
  std::int64_t steps(std::int64_t examples, std::int64_t batch_size, std::int64_t tokens_per_step,
                     std::int64_t weights, bool is_trained) const;

  /// `rate` is the user's, if there is one: the weight decay goes by it.
  Recipe training(const models::Config& config, bool is_trained, RunSize size = {},
                  std::optional<double> rate = {}) const;

  std::vector<ParameterGroup> groups(bool is_trained) const;

 private:
  bool is_modern_;
};

bool has_next_sentences(const models::Config& config);

}  // namespace levin::tasks
