// A resume compares these names and texts with the stored ones. So they are part of the format: keep their
// wording.

#include "train/loop/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "nn/combined_optimizer.hpp"
#include "train/files/run_folder.hpp"
#include "train/loop/monitor.hpp"
#include "train/loop/stream_reader.hpp"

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

// What a schedule is given for the length of a run that has none.
constexpr std::int64_t kEndless = std::numeric_limits<std::int32_t>::max();

void expect_no_length(const Schedule& schedule) {
  constexpr std::int64_t kShort = 1000;
  for (std::int64_t done = 0; done < kShort; done += 37) {
    if (schedule(done, kShort) == schedule(done, kEndless)) continue;
    refuse(
        "the schedule depends on the length of the run, which a stream does not tell: set max_steps, or use "
        "constant_schedule with its warm-up in steps");
  }
}

std::map<std::string, Batches> validation_batches(const TrainerOptions& options, const Dataset* own) {
  std::map<std::string, const Dataset*> sets = options.validation_sets;
  if (sets.contains("")) refuse("each of TrainerOptions::validation_sets needs a name");
  if (own != nullptr) sets[""] = own;
  if (sets.empty() && options.monitor)
    refuse("there is no validation data to measure \"{}\" on", options.monitor->metric);
  const auto needs_validation = [](const auto& callback) { return callback && callback->needs_validation(); };
  if (sets.empty() && std::ranges::any_of(options.callbacks, needs_validation))
    refuse(
        "a callback such as stop_early acts on validations, and there is no validation data: give some to "
        "fit");
  std::map<std::string, Batches> batches;
  for (const auto& [name, data] : sets) {
    if (data == nullptr || data->size() <= 0)
      refuse("the validation data {}has no examples", name.empty() ? "" : '"' + name + "\" ");
    batches.emplace(name, Batches::for_evaluation(*data, options));
  }
  return batches;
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
  if (!update.freeze.empty()) settings["freeze"] = fmt::format("{}", fmt::join(update.freeze, " "));
  for (std::size_t i = 0; i < update.unfreeze.size(); ++i) {
    settings[fmt::format("unfreeze_{}", i + 1)] =
        fmt::format("{} after step {}", update.unfreeze[i].pattern, update.unfreeze[i].after_step);
  }
  if (update.lora_rank > 0) settings["lora_rank"] = update.lora_rank;
  if (update.average_weights > 0) settings["average_weights"] = update.average_weights;
}

std::string describe_stream(const ExampleStream& stream) {
  return stream.fingerprint() == 0 ? "a stream" : "a stream, hash " + to_hex(stream.fingerprint());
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
                    {"schedule", describe_schedule(options.schedule,
                                                   inputs.total_steps > 0 ? inputs.total_steps : kEndless)},
                    {"training_data",
                     inputs.train ? describe_data(inputs.train->data()) : describe_stream(*inputs.stream)}};
  if (!inputs.train) settings["epochs"] = options.max_epochs;
  if (options.find_rate) settings["learning_rate"] = std::string("auto");
  add_update_settings(options.update, settings);
  for (const auto& [name, batches] : inputs.validation)
    settings[name.empty() ? "validation_data" : "validation_data_" + name] = describe_data(batches.data());
  if (options.limit_train_batches > 0) settings["limit_train_batches"] = options.limit_train_batches;
  if (options.limit_evaluation_batches > 0)
    settings["limit_evaluation_batches"] = options.limit_evaluation_batches;
  if (options.monitor) {
    const bool lowest = goal_of(*options.monitor) == Goal::minimize;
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
  if (options.update.accumulate == UpdateOptions::kFewestParts) settings["accumulate"] = std::string("auto");
  if (options.update.recompute) settings["recompute"] = true;
  if (options.checkpoints.keep_best > 1) settings["keep_best"] = options.checkpoints.keep_best;
  if (options.accelerator.strategy != Strategy::replicated)
    settings["strategy"] = std::string(to_string(options.accelerator.strategy));
  if (options.accelerator.deterministic) settings["deterministic"] = true;
  return settings;
}

// The length of a run, as its settings have it. Only a stream's has epochs, or may have no steps.
struct Length {
  explicit Length(const Settings& settings)
      : steps(number(settings, "steps")), epochs(number(settings, "epochs")) {}

  static std::int64_t number(const Settings& settings, const std::string& name) {
    const auto found = settings.find(name);
    const auto* value = found == settings.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
    return value != nullptr ? *value : 0;
  }

  std::int64_t most_steps() const { return steps > 0 ? steps : kEndless; }
  std::int64_t most_epochs() const { return epochs > 0 ? epochs : steps > 0 ? kEndless : 1; }

  bool exceeds(const Length& other) const {
    return most_steps() >= other.most_steps() && most_epochs() >= other.most_epochs() &&
           (steps != other.steps || epochs != other.epochs);
  }

  bool is_reached(const Progress& progress) const {
    return ends_run({.max_steps = steps, .max_epochs = epochs}, progress.step,
                    progress.stream.value_or(StreamPlace()));
  }

  std::int64_t steps;
  std::int64_t epochs;
};

void expect_one_loss(const TrainerOptions& options, const Optimizer& optimizer) {
  if (options.find_rate && nn::losses_of(optimizer) != std::vector<std::string>{"loss"})
    refuse("`find_rate` follows the model's loss, and these optimizers lower others: give each a rate");
}

}  // namespace

std::string describe_data(const Dataset& data) {
  const std::uint64_t fingerprint = data.fingerprint();
  return fmt::format("{} examples{}", data.size(), fingerprint == 0 ? "" : ", hash " + to_hex(fingerprint));
}

FitInputs::FitInputs(const TrainerOptions& options, const Optimizer& optimizer, const Dataset& train,
                     const Dataset* validation)
    : options(options), optimizer(optimizer), train(Batches::for_training(train, options)) {
  expect_one_loss(options, optimizer);
  if (train.size() <= 0) refuse("the training data has no examples");
  this->validation = validation_batches(options, validation);
  total_steps = count_steps(options, this->train->per_epoch());
}

FitInputs::FitInputs(const TrainerOptions& options, const Optimizer& optimizer, ExampleStream& train,
                     const Dataset* validation)
    : options(options),
      optimizer(optimizer),
      stream(&train),
      validation(validation_batches(options, validation)),
      total_steps(options.max_steps) {
  expect_one_loss(options, optimizer);
  if (total_steps == 0) expect_no_length(options.schedule);
}

double FitInputs::scheduled(std::int64_t done) const {
  return options.schedule(done, total_steps > 0 ? total_steps : kEndless);
}

RunDescription describe(const FitInputs& inputs) {
  const TrainerOptions& options = inputs.options;
  const std::filesystem::path& checkpoints = options.checkpoints.folder;
  return {.application = options.record,
          .fixed = fixed_settings(inputs),
          .changeable = changeable_settings(options),
          .checkpoint_folder = checkpoints.empty() ? "" : std::filesystem::absolute(checkpoints)};
}

Settings comparable_settings(const FitInputs& inputs, const Settings& earlier) {
  Settings settings = fixed_settings(inputs);
  const Length then(earlier);
  settings["schedule"] = describe_schedule(inputs.options.schedule, then.most_steps());
  if (!Length(settings).exceeds(then)) return settings;
  settings["steps"] = then.steps;
  if (!inputs.train) settings["epochs"] = then.epochs;
  return settings;
}

void lengthen(const FitInputs& inputs, const Settings& earlier, Progress& progress) {
  const Length then(earlier);
  const Length now(fixed_settings(inputs));
  if (!now.exceeds(then) || progress.step == 0) return;
  // A run that a callback has ended would have ended there at any length.
  if (progress.completed && (progress.completed != Status::finished || !then.is_reached(progress))) return;
  const double before = inputs.options.schedule(progress.step - 1, then.most_steps());
  const double after = inputs.scheduled(progress.step - 1);
  if (before != after) {
    refuse_other_run(
        inputs.options,
        {fmt::format(
            "steps was {}; now it is {}, and the schedule depends on that: its factor in step {} was "
            "{:.3g}, and would now be {:.3g}",
            then.steps, now.steps, progress.step, before, after)});
  }
  if (!now.is_reached(progress)) progress.completed.reset();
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
