#include "tasks/heads/frozen_pass.hpp"

#include "levin/error.hpp"
#include "tasks/inference/row_progress.hpp"

namespace levin::tasks {

Trainer quiet_trainer(const TrainingOptions& training) {
  const TrainerOptions& run = training.trainer;
  return Trainer({.batch_size = run.batch_size,
                  .update = {.accumulate = run.update.accumulate},
                  .accelerator = run.accelerator,
                  .workers = run.workers,
                  .precision = run.precision,
                  .on_warning = [](const std::string& /*told_by_the_run*/) {}});
}

std::vector<Array> frozen_pass(const Model& model, const Dataset& examples, const TrainingOptions& training) {
  RowProgress progress(training.progress, training.on_message, "rows encoded");
  std::vector<Array> outputs;
  const auto keep = [&](std::int64_t index, Prediction prediction) {
    outputs.push_back(std::move(prediction.front()));
    progress.show(index + 1, static_cast<double>(index + 1) / static_cast<double>(examples.size()));
  };
  if (quiet_trainer(training).predict(model, examples, keep, training.stop).status != Status::finished)
    throw Interrupted();
  return outputs;
}

}  // namespace levin::tasks
