#include "tasks/driver/run_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "tasks/driver/hooks.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr double kAdapterRateFactor = 10;

// What a refusal to resume calls each stored key.
std::map<std::string, std::string> option_names() {
  return {{"--steps", "`recipe.steps`"},
          {"--epochs", "`recipe.epochs`"},
          {"--batch-size", "`recipe.batch_size`"},
          {"--seq-length", "`sequence_length`"},
          {"--lr", "`recipe.learning_rate`"},
          {"--optimizer", "`recipe.optimizer`"},
          {"--schedule", "`recipe.schedule`"},
          {"--warmup", "`recipe.warmup`"},
          {"--weight-decay", "`recipe.weight_decay`"},
          {"--clip-norm", "`recipe.clip_norm`"},
          {"--dropout", "`recipe.dropout`"},
          {"--seed", "`recipe.seed`"},
          {"range test (--lr)", "`find_rate`"},
          {"--freeze", "`update.freeze`"},
          {"--lora-rank", "`update.lora_rank`"},
          {"--average-weights", "`update.average_weights`"},
          {"starting weights (--model)", "starting weights (`model`)"},
          {"--recipe", "`recipe`"},
          {"--model-size", "`model_size`"},
          {"vocabulary (--vocab)", "vocabulary (`vocabulary`)"},
          {"--vocab-size", "`vocabulary_size`"},
          {"--cased", "`cased`"},
          {"--no-nsp", "`!next_sentence`"},
          {"--mask-rate", "`mask_rate`"},
          {"--whole-word-masking", "`whole_words`"},
          {"--always-mask", "`always_mask`"},
          {"--short-rate", "`short_rate`"},
          {"--task", "`task`"},
          {"--regression", "`regression`"},
          {"--validation-fraction", "`validation_fraction`"},
          {"--label-column", "`label_column`"},
          {"--text-column", "`text_columns`"},
          {"second --text-column", "second `text_columns`"}};
}

Schedule schedule_named(const std::string& name, double warmup) {
  if (name == "linear") return linear_schedule(warmup);
  if (name == "cosine") return cosine_schedule(warmup);
  if (name == "wsd") return wsd_schedule(warmup);
  if (name == "constant") return constant_schedule(warmup);
  refuse("there is no schedule '{}'; use linear, cosine, wsd or constant", name);
}

void expect_no_recipe(const TrainerOptions& options) {
  if (options.max_steps != 0 || options.max_epochs != 0 ||
      options.batch_size != TrainerOptions().batch_size || options.seed != 0 ||
      options.update.clip_norm != 0) {
    refuse("give the steps, epochs, batch size, seed and clipping in `recipe`, not in `trainer`");
  }
}

}  // namespace

Optimizer optimizer_named(const std::string& name, double rate, double decay) {
  constexpr double kEpsilon = 1e-6;
  if (!(rate > 0)) refuse("`recipe.learning_rate` must be above 0, not {}", rate);
  if (name == "adamw") return AdamW{.learning_rate = rate, .epsilon = kEpsilon, .weight_decay = decay};
  if (name == "adam") return Adam{.learning_rate = rate, .epsilon = kEpsilon, .weight_decay = decay};
  if (name == "lamb") return LAMB{.learning_rate = rate, .epsilon = kEpsilon, .weight_decay = decay};
  if (name == "muon") return Muon{.learning_rate = rate, .weight_decay = decay};
  if (name == "sgd") return SGD{.learning_rate = rate, .momentum = 0.9, .weight_decay = decay};
  refuse("there is no optimizer '{}'; use adamw, adam, lamb, muon or sgd", name);
}

fs::path model_folder_of(const TrainingOptions& options) {
  const fs::path& output = options.trainer.output;
  return options.model_folder.empty() && !output.empty() ? output / models::kModelFolder
                                                         : options.model_folder;
}

void expect_no_model(const fs::path& folder) {
  for (const char* file : models::kModelFiles) {
    if (!is_present(folder / file)) continue;
    refuse("{} is there already and is not this run's; move it, or name another output folder",
           (folder / file).string());
  }
}

RunSettings::RunSettings(TrainingOptions options, std::string title, Settings inherited)
    : options_(std::move(options)), earlier_(std::move(inherited)) {
  expect_no_recipe(trainer());
  const fs::path& output = trainer().output;
  trainer().record.title = std::move(title);
  trainer().record.names = option_names();
  options_.model_folder = model_folder_of(options_);
  const std::optional<RunRecord> record = output.empty() ? std::nullopt : read_record(output);
  if (record && !trainer().start_over) earlier_ = record->fixed;

  // A run may replace only the model that it wrote itself.
  const std::string place =
      (model_folder() / "").lexically_proximate(output / "").lexically_normal().string();
  const bool is_own = record && record->changeable.contains(models::kModelFolderSetting) &&
                      record->changeable.at(models::kModelFolderSetting) == Settings::mapped_type(place);
  if (!is_own && !model_folder().empty()) expect_no_model(model_folder());
  note(models::kModelFolderSetting, place);
  // Better to find a folder that cannot be made now than after a week of training.
  if (const fs::path above = model_folder().parent_path(); !above.empty())
    trainer().callbacks.push_back(when_training_starts([above] { make_folder(above); }));
  trainer().record.new_run_advice =
      fmt::format("give `model = {}` and another `output`", model_folder().string());
}

void RunSettings::fix(const std::string& name, Settings::mapped_type value) {
  trainer().record.fixed[name] = std::move(value);
}

void RunSettings::note(const std::string& name, Settings::mapped_type value) {
  trainer().record.changeable[name] = std::move(value);
}

void RunSettings::resolve_length(const Recipe& defaults) {
  Recipe given = options_.recipe;
  if (given.steps && given.epochs) refuse("give `recipe.steps` or `recipe.epochs`, not both");
  if (given.steps.value_or(1) < 1 || given.epochs.value_or(1) < 1) refuse("a run needs at least one step");
  if (given.steps) given.epochs = 0;
  if (given.epochs > 0) given.steps = 0;
  trainer().max_steps = resolve("--steps", given.steps, defaults.steps.value_or(0));
  trainer().max_epochs = resolve("--epochs", given.epochs, defaults.epochs.value_or(0));
}

// These are recorded only if they are in use.
void RunSettings::resolve_update() {
  const auto inherit = [&]<class T>(const std::string& name, T& value) {
    if (value == T()) value = earlier<T>(name).value_or(T());
    if (value != T()) fix(name, static_cast<Stored<T>>(value));
  };
  UpdateOptions& update = trainer().update;
  inherit("--lora-rank", update.lora_rank);
  inherit("--average-weights", update.average_weights);
  if (trainer().find_rate && options_.recipe.learning_rate) refuse("give `find_rate` or a rate, not both");
  if (!options_.recipe.learning_rate) inherit("range test (--lr)", trainer().find_rate);
  std::string patterns = fmt::format("{}", fmt::join(update.freeze, " "));
  inherit("--freeze", patterns);
  if (!update.freeze.empty()) return;
  std::istringstream words(patterns);
  update.freeze.assign(std::istream_iterator<std::string>(words), {});
}

Optimizer RunSettings::resolve_recipe(const Recipe& defaults) {
  const Recipe& given = options_.recipe;
  resolve_length(defaults);
  resolve_update();
  // Low-rank updates start at zero, and have few weights by which to get anywhere.
  const double usual_rate =
      defaults.learning_rate.value_or(0) * (trainer().update.lora_rank > 0 ? kAdapterRateFactor : 1);
  trainer().batch_size = resolve("--batch-size", given.batch_size, defaults.batch_size.value_or(0));
  trainer().seed = resolve("--seed", given.seed, defaults.seed.value_or(0));
  trainer().update.clip_norm = resolve("--clip-norm", given.clip_norm, defaults.clip_norm.value_or(1));
  trainer().schedule =
      schedule_named(resolve("--schedule", given.schedule, defaults.schedule.value_or("linear")),
                     resolve("--warmup", given.warmup, defaults.warmup.value_or(0.1)));
  return optimizer_named(resolve("--optimizer", given.optimizer, defaults.optimizer.value_or("adamw")),
                         resolve("--lr", given.learning_rate, usual_rate),
                         resolve("--weight-decay", given.weight_decay, defaults.weight_decay.value_or(0.01)));
}

int RunSettings::resolve_sequence_length(int fallback, const models::Config& config) {
  const int length =
      resolve("--seq-length", options_.recipe.sequence_length, std::min(fallback, config.max_positions));
  models::expect_length(length, config);
  return length;
}

void RunSettings::resolve_dropout(models::Config& config, std::optional<double> fallback) {
  const double rate = resolve("--dropout", options_.recipe.dropout, fallback.value_or(config.dropout));
  // A model's two rates may differ. They stay as they are unless a rate is asked for.
  const bool asked = options_.recipe.dropout || rate != config.dropout;
  config.attention_dropout =
      resolve("attention dropout", asked ? std::optional(rate) : std::nullopt, config.attention_dropout);
  config.dropout = rate;
  if (asked) config.modern.embedding_dropout.reset();
  resolve_head_dropout(config);
  config.check();
}

// A run whose record lacks the setting has its family's usual rate, whatever its model says.
void RunSettings::resolve_head_dropout(models::Config& config) {
  constexpr const char* kSetting = "classifier dropout";
  const std::optional<double>& given = options_.recipe.dropout;
  const bool has_own = is_new() ? config.classifier_dropout || (given && family_of(config).head_dropout)
                                : earlier<double>(kSetting).has_value();
  config.classifier_dropout =
      has_own ? std::optional(resolve(kSetting, given, head_dropout_of(config))) : std::nullopt;
}

models::SavedModel RunSettings::load_start(const std::string& model) {
  const fs::path folder = models::find_model(model, options_.download, models::ModelUse::encoder);
  std::error_code absent;
  if (fs::equivalent(folder, model_folder(), absent)) {
    refuse("`model` {} is where this run would save its own model; name another `output`", model);
  }
  // A run whose record names no tokenizer has BERT's plain one.
  constexpr const char* kTokenizerSetting = "tokenizer";
  const std::optional<Tokenizer> plain =
      is_new() || earlier<std::string>(kTokenizerSetting) ? std::nullopt : text::read_plain_tokenizer(folder);
  models::SavedModel start = plain ? models::load_with(*plain, folder) : models::SavedModel::load(folder);
  if (!plain) fix(kTokenizerSetting, to_hex(start.tokenizer.fingerprint()));
  note("--model", model);
  fix("starting weights (--model)", to_hex(fingerprint_of(start.weights)));
  return start;
}

void RunSettings::load_weights(const models::SavedModel& start, Parameters& parameters) const {
  for (const std::string& line : models::describe(start.load_into(parameters))) say(line);
}

void RunSettings::save_at_end(models::SavedModel model, const Parameters& parameters) {
  if (model_folder().empty()) return;
  model.weights.clear();
  model.modules.reset();  // They would not suit the trained encoder.
  const auto save = [model, &parameters, folder = model_folder()](const Result& /*result*/,
                                                                  bool /*trained*/) {
    models::SavedModel trained = model;
    trained.weights = parameters.get_all();
    trained.save(folder);
  };
  trainer().callbacks.insert(trainer().callbacks.begin(), when_run_ends(save));
}

void RunSettings::say(const std::string& line) const {
  if (options_.on_message) options_.on_message(line);
}

}  // namespace levin::tasks
