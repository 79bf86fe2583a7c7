// A resume compares these names and texts with the stored ones. So they are part of the format: keep their
// wording.

#include "train/loop/settings.hpp"

#include <algorithm>
#include <limits>

#include "core/checksum.hpp"
#include "core/fail.hpp"

namespace levin::train {
namespace {

std::int64_t count_steps(const TrainerOptions& options, std::int64_t steps_per_epoch) {
  if (options.max_epochs == 0) return options.max_steps > 0 ? options.max_steps : steps_per_epoch;
  if (options.max_epochs > std::numeric_limits<std::int64_t>::max() / steps_per_epoch) {
    refuse("{} epochs of {} steps are too many to count", options.max_epochs, steps_per_epoch);
  }
  const std::int64_t steps = options.max_epochs * steps_per_epoch;
  return options.max_steps > 0 ? std::min(steps, options.max_steps) : steps;
}

// A schedule is any function, so it is known by its values. They are rounded, since the last bits of a cosine
// depend on the C library.
std::string describe_schedule(const Schedule& schedule, std::int64_t total) {
  constexpr std::int64_t kSamples = 1000;
  const std::int64_t stride = total / kSamples + 1;
  Checksum hash;
  for (std::int64_t done = 0; done < std::min(total, kSamples); ++done) {
    hash.add(fmt::format("{:.7g} {:.7g} ", schedule(done, total),
                         schedule(std::min(done * stride, total - 1), total)));
  }
  return fmt::format("factor {:.3g} at the start, {:.3g} halfway, {:.3g} at the end, hash {}",
                     schedule(0, total), schedule(total / 2, total), schedule(total - 1, total),
                     to_hex(hash.value()));
}

// Options that are not in use are left out, so that a later version can add one and still resume older runs.
void add_update_settings(const UpdateOptions& update, Settings& settings) {
  if (update.clip_norm > 0) settings["clip_norm"] = update.clip_norm;
  if (update.clip_value > 0) settings["clip_value"] = update.clip_value;
  for (std::size_t i = 0; i < update.groups.size(); ++i) {
    const ParameterGroup& group = update.groups[i];
    settings[fmt::format("parameter_group_{}", i + 1)] =
        fmt::format("{}: rate x {}{}", group.pattern, group.rate_factor,
                    group.weight_decay ? fmt::format(", decay {}", *group.weight_decay) : "");
  }
}

Settings fixed_settings(const FitInputs& inputs) {
  const TrainerOptions& options = inputs.options;
  Settings settings{{"steps", inputs.total_steps},
                    {"batch_size", options.batch_size},
                    {"seed", static_cast<std::int64_t>(options.seed)},
                    {"shuffle", options.shuffle},
                    {"drop_last", options.drop_last},
                    {"learning_rate", inputs.optimizer.learning_rate()},
                    {"optimizer", inputs.optimizer.describe()},
                    {"schedule", describe_schedule(options.schedule, inputs.total_steps)},
                    {"training_data", describe_data(inputs.train.data())}};
  add_update_settings(options.update, settings);
  if (inputs.validation) settings["validation_data"] = describe_data(inputs.validation->data());
  if (options.limit_train_batches > 0) settings["limit_train_batches"] = options.limit_train_batches;
  if (options.limit_evaluation_batches > 0)
    settings["limit_evaluation_batches"] = options.limit_evaluation_batches;
  if (options.monitor) {
    const bool lowest = options.monitor->goal == Goal::minimize;
    settings["monitor"] = (lowest ? "lowest " : "highest ") + options.monitor->metric;
    settings["restore_best"] = options.restore_best;
  }
  return settings;
}

Settings changeable_settings(const TrainerOptions& options) {
  Settings settings{{"accumulate", options.update.accumulate},
                    {"log_every", options.log_every},
                    {"keep_checkpoints", options.checkpoints.keep}};
  if (options.checkpoints.every_steps > 0) {
    settings["checkpoint_every_steps"] = options.checkpoints.every_steps;
  } else {
    settings["checkpoint_every_seconds"] = options.checkpoints.every_time.count();
  }
  if (options.validate_every > 0) settings["validate_every"] = options.validate_every;
  if (options.evaluation_batch_size > 0) settings["evaluation_batch_size"] = options.evaluation_batch_size;
  if (options.max_time.count() > 0) settings["max_seconds"] = options.max_time.count();
  if (options.accelerator.strategy == Strategy::sharded) settings["strategy"] = std::string("sharded");
  if (options.accelerator.deterministic) settings["deterministic"] = true;
  return settings;
}

}  // namespace

std::string describe_data(const Dataset& data) {
  const std::uint64_t fingerprint = data.fingerprint();
  return fmt::format("{} examples{}", data.size(), fingerprint == 0 ? "" : ", hash " + to_hex(fingerprint));
}

FitInputs::FitInputs(const TrainerOptions& options, const Optimizer& optimizer, const Dataset& train,
                     const Dataset* validation)
    : options(options), optimizer(optimizer), train(Batches::for_training(train, options)) {
  if (train.size() <= 0) refuse("the training data has no examples");
  if (validation != nullptr) {
    if (validation->size() <= 0) refuse("the validation data has no examples");
    this->validation = Batches::for_evaluation(*validation, options);
  } else if (options.monitor) {
    refuse("there is no validation data to measure \"{}\" on", options.monitor->metric);
  }
  total_steps = count_steps(options, this->train.per_epoch());
}

RunDescription describe(const FitInputs& inputs) {
  const TrainerOptions& options = inputs.options;
  const std::filesystem::path& checkpoints = options.checkpoints.folder;
  return {.application = options.record,
          .fixed = fixed_settings(inputs),
          .changeable = changeable_settings(options),
          .checkpoint_folder = checkpoints.empty() ? "" : std::filesystem::absolute(checkpoints)};
}

Settings shared_settings(const FitInputs& inputs) {
  const TrainerOptions& options = inputs.options;
  Settings settings = fixed_settings(inputs);
  settings.insert(options.record.fixed.begin(), options.record.fixed.end());
  settings.insert({{"log_every", options.log_every},
                   {"validate_every", options.validate_every},
                   {"sanity_batches", options.sanity_batches},
                   {"stop_on_non_finite", options.stop_on_non_finite},
                   {"an output folder", !options.output.empty()}});
  return settings;
}

}  // namespace levin::train
