#include "levin/bert/plan.hpp"

#include <cmath>
#include <numeric>

#include "bert/folder_files.hpp"
#include "bert/run_plan.hpp"
#include "levin/bert/model.hpp"

namespace levin::bert {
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

Plan plan_pretraining(const PretrainingStep& step, const PlanOptions& options) {
  step.config.check();
  step.examples.check();
  expect_length(step.examples.sequence_length, step.config);
  const Parameters parameters;
  const PretrainingModel model(parameters.root(), step.config);
  // The rate is an input of the step, and any decay above zero gives the same program.
  return plan_training(model, optimizer_named(step.optimizer, 1e-4, 0.01), FullText(step.examples).get(0, {}),
                       step.batch_size, options);
}

}  // namespace levin::bert
