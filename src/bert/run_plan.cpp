#include "bert/run_plan.hpp"

#include <algorithm>

#include "bert/folder_files.hpp"
#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "nn/parameter.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;

Schedule schedule_named(const std::string& name, double warmup) {
  if (name == "linear") return linear_schedule(warmup);
  if (name == "cosine") return cosine_schedule(warmup);
  if (name == "constant") return constant_schedule(warmup);
  refuse("there is no schedule '{}'; use linear, cosine or constant", name);
}

void expect_no_recipe(const TrainerOptions& options) {
  if (options.max_steps != 0 || options.max_epochs != 0 ||
      options.batch_size != TrainerOptions().batch_size || options.seed != 0 ||
      options.update.clip_norm != 0) {
    refuse("give the steps, epochs, batch size, seed and clipping in `recipe`, not in `trainer`");
  }
}

// A callback, so that the model is written while the run still holds its folder's lock.
class SaveAtEnd final : public Callback {
 public:
  SaveAtEnd(SavedModel model, const Parameters& parameters, std::function<void(NamedArrays&)> finish,
            fs::path folder)
      : model_(std::move(model)),
        parameters_(&parameters),
        finish_(std::move(finish)),
        folder_(std::move(folder)) {}

  bool runs_on_every_worker() const override { return false; }

  // Better to find a folder that cannot be made now than after a week of training.
  void on_start(Run& /*run*/) override {
    make_folder(folder_.parent_path().empty() ? "." : folder_.parent_path());
  }

  void on_end(Run& /*run*/, const Result& /*result*/) override {
    SavedModel trained = model_;
    trained.weights = parameters_->get_all();
    if (finish_) finish_(trained.weights);
    trained.save(folder_);
  }

 private:
  SavedModel model_;
  const Parameters* parameters_;
  std::function<void(NamedArrays&)> finish_;
  fs::path folder_;
};

}  // namespace

Optimizer optimizer_named(const std::string& name, double rate, double decay) {
  constexpr double kEpsilon = 1e-6;
  if (!(rate > 0)) refuse("--lr must be above 0, not {}", rate);
  if (name == "adamw") return AdamW{.learning_rate = rate, .epsilon = kEpsilon, .weight_decay = decay};
  if (name == "adam") return Adam{.learning_rate = rate, .epsilon = kEpsilon, .weight_decay = decay};
  if (name == "lamb") return LAMB{.learning_rate = rate, .epsilon = kEpsilon, .weight_decay = decay};
  if (name == "sgd") return SGD{.learning_rate = rate, .momentum = 0.9, .weight_decay = decay};
  refuse("there is no optimizer '{}'; use adamw, adam, lamb or sgd", name);
}

fs::path model_folder_of(const TrainingOptions& options) {
  const fs::path& output = options.trainer.output;
  return options.model_folder.empty() && !output.empty() ? output / kModelFolder : options.model_folder;
}

void expect_no_model(const fs::path& folder) {
  for (const char* file : kModelFiles) {
    if (!is_present(folder / file)) continue;
    refuse("{} is there already and is not this run's; move it, or name another output folder",
           (folder / file).string());
  }
}

RunPlan::RunPlan(TrainingOptions options, std::string title, Settings inherited)
    : options_(std::move(options)), earlier_(std::move(inherited)) {
  expect_no_recipe(trainer());
  const fs::path& output = trainer().output;
  trainer().record.title = std::move(title);
  options_.model_folder = model_folder_of(options_);
  const std::optional<RunRecord> record = output.empty() ? std::nullopt : read_record(output);
  if (record && !trainer().start_over) earlier_ = record->fixed;

  // A run may replace only the model that it wrote itself.
  const std::string place =
      (model_folder() / "").lexically_proximate(output / "").lexically_normal().string();
  const bool is_own = record && record->changeable.contains(kModelFolderSetting) &&
                      record->changeable.at(kModelFolderSetting) == Settings::mapped_type(place);
  if (!is_own && !model_folder().empty()) expect_no_model(model_folder());
  note(kModelFolderSetting, place);
  trainer().record.new_run_advice =
      fmt::format("give --model {} and another --output", model_folder().string());
}

void RunPlan::fix(const std::string& name, Settings::mapped_type value) {
  trainer().record.fixed[name] = std::move(value);
}

void RunPlan::note(const std::string& name, Settings::mapped_type value) {
  trainer().record.changeable[name] = std::move(value);
}

void RunPlan::settle_length(const Recipe& usual) {
  Recipe given = options_.recipe;
  if (given.steps && given.epochs) refuse("give --steps or --epochs, not both");
  if (given.steps.value_or(1) < 1 || given.epochs.value_or(1) < 1) refuse("a run needs at least one step");
  if (given.steps) given.epochs = 0;
  if (given.epochs > 0) given.steps = 0;
  trainer().max_steps = settle("--steps", given.steps, usual.steps.value_or(0));
  trainer().max_epochs = settle("--epochs", given.epochs, usual.epochs.value_or(0));
}

Optimizer RunPlan::settle_recipe(const Recipe& usual) {
  const Recipe& given = options_.recipe;
  settle_length(usual);
  trainer().batch_size = settle("--batch-size", given.batch_size, usual.batch_size.value_or(0));
  trainer().seed = settle("--seed", given.seed, usual.seed.value_or(0));
  trainer().update.clip_norm = settle("--clip-norm", given.clip_norm, usual.clip_norm.value_or(1));
  trainer().schedule = schedule_named(settle("--schedule", given.schedule, usual.schedule.value_or("linear")),
                                      settle("--warmup", given.warmup, usual.warmup.value_or(0.1)));
  return optimizer_named(settle("--optimizer", given.optimizer, usual.optimizer.value_or("adamw")),
                         settle("--lr", given.learning_rate, usual.learning_rate.value_or(0)),
                         settle("--weight-decay", given.weight_decay, usual.weight_decay.value_or(0.01)));
}

int RunPlan::settle_sequence_length(int usual, const Config& config) {
  const int length =
      settle("--seq-length", options_.recipe.sequence_length, std::min(usual, config.max_positions));
  expect_length(length, config);
  return length;
}

void RunPlan::settle_dropout(Config& config) {
  const double rate = settle("--dropout", options_.recipe.dropout, config.dropout);
  // A model's two rates may differ. They stay as they are unless a rate is asked for.
  const bool asked = options_.recipe.dropout || rate != config.dropout;
  config.attention_dropout =
      settle("attention dropout", asked ? std::optional(rate) : std::nullopt, config.attention_dropout);
  config.dropout = rate;
  config.check();
}

SavedModel RunPlan::load_start(const std::string& model) {
  const fs::path folder = find_model(model, options_.download);
  std::error_code absent;
  if (fs::equivalent(folder, model_folder(), absent)) {
    refuse("--model {} is where this run would save its own model; name another --output", model);
  }
  SavedModel start = SavedModel::load(folder);
  note("--model", model);
  fix("starting weights (--model)", to_hex(nn::fingerprint_of(start.weights)));
  return start;
}

void RunPlan::load_weights(const SavedModel& start, Parameters& parameters) const {
  for (const std::string& line : describe(start.load_into(parameters))) say(line);
}

void RunPlan::save_at_end(SavedModel model, const Parameters& parameters,
                          std::function<void(NamedArrays&)> finish) {
  if (model_folder().empty()) return;
  model.weights.clear();
  auto& callbacks = trainer().callbacks;
  callbacks.insert(callbacks.begin(), std::make_shared<SaveAtEnd>(std::move(model), parameters,
                                                                  std::move(finish), model_folder()));
}

void RunPlan::say(const std::string& line) const {
  if (options_.on_message) options_.on_message(line);
}

}  // namespace levin::bert
