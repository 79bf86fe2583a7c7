#include "levin/tasks/pretraining.hpp"

#include <cmath>
#include <numeric>

#include "levin/tasks/pretraining_models.hpp"
#include "models/folder_files.hpp"
#include "tasks/driver/run_settings.hpp"
#include "tasks/pretraining/recipe.hpp"

namespace levin::tasks {
namespace {

// Only sizes matter to a plan, so all ids are 0.
class FullText final : public PretrainingData {
 public:
  explicit FullText(const ExampleOptions& options)
      : PretrainingData(options.next_sentence), options_(options) {}

  std::int64_t size() const override { return 1; }

  MaskedText text(std::int64_t /*index*/, const Pass& /*pass*/) const override {
    const std::vector<std::int32_t> tokens(options_.sequence_length);
    const std::vector<std::int32_t> targets(
        std::max(1L, std::lround(options_.sequence_length * options_.mask_rate)));
    MaskedText text{.ids = tokens, .types = tokens, .positions = targets, .targets = targets};
    std::iota(text.positions.begin(), text.positions.end(), 0);
    return text;
  }

 private:
  ExampleOptions options_;
};

}  // namespace

PretrainingStep PretrainingStep::of_recipe(std::string_view recipe, std::string_view model_size,
                                           std::int32_t vocabulary_size) {
  const PretrainingRecipe defaults(recipe);
  PretrainingStep step{.config = defaults.new_model(model_size)};
  step.config.vocabulary_size = vocabulary_size;
  step.examples = defaults.examples(step.config);
  step.optimizer = defaults.training(step.config, false).optimizer.value_or(step.optimizer);
  return step;
}

Plan plan_pretraining(const PretrainingStep& step, const PlanOptions& options) {
  step.config.check();
  step.examples.check();
  models::expect_length(step.examples.sequence_length, step.config);
  const Parameters parameters;
  const PretrainingModel model(parameters.root(), step.config);
  // The rate is an input of the step, and any decay above zero gives the same program.
  return plan_training(model, optimizer_named(step.optimizer, 1e-4, 0.01), FullText(step.examples).get(0, {}),
                       step.batch_size, options);
}

}  // namespace levin::tasks
