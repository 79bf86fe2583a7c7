#include "tasks/driver/frozen_layers.hpp"

#include "models/family.hpp"
#include "tasks/heads/frozen_pass.hpp"
#include "tasks/heads/sequence_examples.hpp"

namespace levin::tasks {
namespace {

/// An encoder's embeddings and its lowest layers.
class LowerLayers {
 public:
  LowerLayers(const Scope& root, const models::Config& config, int layers)
      : encoder_(encoder_scope(root, config), with_layers(config, layers)) {}

  Tensor forward(Step& step, const Batch& batch) const {
    return encoder_(step, batch.has(kWindowStarts) ? batch.split(batch[kWindowStarts]) : batch);
  }

 private:
  static models::Config with_layers(models::Config config, int layers) {
    config.layers = layers;
    return config;
  }

  models::Encoder encoder_;
};

class WithStates final : public TaskDataset {
 public:
  WithStates(std::shared_ptr<const TaskDataset> examples, std::string field, std::vector<Array> states)
      : examples_(std::move(examples)), field_(std::move(field)), states_(std::move(states)) {}

  std::int64_t size() const override { return examples_->size(); }
  std::uint64_t fingerprint() const override { return examples_->fingerprint(); }
  std::int64_t truncated() const override { return examples_->truncated(); }

  Example get(std::int64_t index, const Pass& pass) const override {
    Example example = examples_->get(index, pass);
    example.tokens[field_] = states_.at(index);
    return example;
  }

 private:
  std::shared_ptr<const TaskDataset> examples_;
  std::string field_;
  std::vector<Array> states_;  // [length, width] for each example.
};

}  // namespace

// The lower layers' own parameters include any that all layers share, such as MPNet's bias of positions.
void freeze_layers(Parameters& parameters, const models::Config& config, int layers) {
  Parameters lower;
  const LowerLayers model(lower.root(), config, layers);
  for (const std::string& name : lower.names()) parameters.freeze(name);
}

bool can_keep_states(const models::Config& config, std::initializer_list<const Dataset*> datasets) {
  constexpr std::int64_t kMostValues = std::int64_t{1} << 29;  // 2 GiB.
  std::int64_t values = 0;
  for (const Dataset* dataset : datasets) {
    for (std::int64_t index = 0; index < dataset->size() && values <= kMostValues; ++index)
      values += dataset->get(index, {}).tokens.at("input_ids").size() * config.width;
  }
  return values <= kMostValues;
}

std::shared_ptr<TaskDataset> with_frozen_states(std::shared_ptr<const TaskDataset> examples,
                                                const models::SavedModel& start, int layers,
                                                const TrainingOptions& training) {
  Parameters parameters;
  const LowerLayers model(parameters.root(), start.config, layers);
  start.load_into(parameters);
  std::vector<Array> states =
      examples->size() > 0 ? frozen_pass(model, *examples, training) : std::vector<Array>();
  return std::make_shared<WithStates>(std::move(examples), models::layer_input_field(layers),
                                      std::move(states));
}

}  // namespace levin::tasks
