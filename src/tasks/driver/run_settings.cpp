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
#include "models/replacement.hpp"
#include "models/run_models.hpp"
#include "tasks/driver/hooks.hpp"
#include "tasks/driver/recorded_name.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr double kAdapterRateFactor = 10;

// What a refusal to resume calls a setting: its key, with the member in the place of a flag.
std::string name_of(std::string key) {
  const std::size_t start = key.find("--");
  if (start == std::string::npos) return key;
  const std::string flag = key.substr(start, key.find(')') - start);
  for (const auto& [member, its_flag] : flags_by_member()) {
    if (its_flag == flag) return key.replace(start, flag.size(), '`' + member + '`');
  }
  return key;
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

RunSettings::RunSettings(TrainingOptions options, std::string title, Settings inherited)
    : options_(std::move(options)), earlier_(std::move(inherited)) {
  expect_no_recipe(trainer());
  const fs::path& output = trainer().output;
  trainer().record.title = std::move(title);
  trainer().record.identifies_model = true;
  if (!trainer().on_warning)
    trainer().on_warning = options_.on_warning ? options_.on_warning : options_.on_message;
  // Inference may open the GPU before the training does.
  if (!trainer().accelerator.preallocate) trainer().accelerator.preallocate = true;
  options_.model_folder = model_folder_of(options_);
  const std::optional<RunRecord> record = output.empty() ? std::nullopt : read_record(output);
  if (record && !trainer().start_over) earlier_ = record->fixed;
  for (const auto& [key, value] : earlier_) trainer().record.names[key] = name_of(key);
  if (!is_new()) trainer().record.assumed = decision::of_older_run(earlier_);
  earlier_.insert(trainer().record.assumed.begin(), trainer().record.assumed.end());

  note(models::kModelFolderSetting,
       (model_folder() / "").lexically_proximate(output / "").lexically_normal().string());
  // Better to find a folder that cannot be made now than after a week of training.
  if (const fs::path above = model_folder().parent_path(); !above.empty())
    trainer().callbacks.push_back(when_training_starts([above] { make_folder(above); }));
  trainer().record.new_run_advice =
      fmt::format("give `model = {}` and another `output`",
                  (models::has_model(model_folder()) ? model_folder() : output).string());
}

void RunSettings::fix(const std::string& name, Settings::mapped_type value) {
  trainer().record.fixed[name] = std::move(value);
  trainer().record.names[name] = name_of(name);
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
  trainer().max_steps = resolve(given, &Recipe::steps, defaults.steps.value_or(0));
  trainer().max_epochs = resolve(given, &Recipe::epochs, defaults.epochs.value_or(0));
}

// These are recorded only if they are in use.
void RunSettings::resolve_update() {
  const auto inherit = [&]<class T>(const std::string& name, T& value) {
    if (value == T()) value = earlier<T>(name).value_or(T());
    if (value != T()) fix(name, static_cast<Stored<T>>(value));
  };
  UpdateOptions& update = trainer().update;
  inherit(option_of(&UpdateOptions::lora_rank).flag, update.lora_rank);
  inherit(option_of(&UpdateOptions::average_weights).flag, update.average_weights);
  if (trainer().find_rate && options_.recipe.learning_rate) refuse("give `find_rate` or a rate, not both");
  if (!options_.recipe.learning_rate) inherit("range test (--lr)", trainer().find_rate);
  std::string patterns = fmt::format("{}", fmt::join(update.freeze, " "));
  inherit(option_of(&UpdateOptions::freeze).flag, patterns);
  if (!update.freeze.empty()) return;
  std::istringstream words(patterns);
  update.freeze.assign(std::istream_iterator<std::string>(words), {});
}

Optimizer RunSettings::resolve_recipe(const Recipe& defaults) {
  const auto chosen = [&](auto member) { return resolve(options_.recipe, member, defaults.*member); };
  resolve_length(defaults);
  resolve_update();
  trainer().batch_size = chosen(&Recipe::batch_size);
  trainer().seed = chosen(&Recipe::seed);
  trainer().update.clip_norm = chosen(&Recipe::clip_norm);
  trainer().schedule = schedule_named(chosen(&Recipe::schedule), chosen(&Recipe::warmup));
  // Low-rank updates start at zero, and have few weights by which to get anywhere.
  const double factor = trainer().update.lora_rank > 0 ? kAdapterRateFactor : 1;
  const double rate =
      resolve(options_.recipe, &Recipe::learning_rate, defaults.learning_rate.value_or(0) * factor);
  return optimizer_named(chosen(&Recipe::optimizer), rate, chosen(&Recipe::weight_decay));
}

int RunSettings::resolve_sequence_length(int fallback, const models::Config& config) {
  const int length =
      resolve(options_.recipe, &Recipe::sequence_length, std::min(fallback, config.max_positions));
  models::expect_length(length, config);
  return length;
}

// A length that the user gives is the most to read.
bool RunSettings::resolve_windows() {
  return resolve(decision::kWindows, options_.recipe.sequence_length ? std::optional(false) : std::nullopt,
                 true);
}

void RunSettings::resolve_dropout(models::Config& config, std::optional<double> fallback) {
  const double rate = resolve(options_.recipe, &Recipe::dropout, fallback.value_or(config.dropout));
  // A model's two rates may differ. They stay as they are unless a rate is asked for.
  const bool asked = options_.recipe.dropout || rate != config.dropout;
  config.attention_dropout =
      resolve("attention dropout", asked ? std::optional(rate) : std::nullopt, config.attention_dropout);
  config.dropout = rate;
  if (asked) config.modern.embedding_dropout.reset();
  resolve_head_dropout(config);
  config.check();
}

// This is recorded only if the head has a rate of its own, and not its family's.
void RunSettings::resolve_head_dropout(models::Config& config) {
  constexpr const char* kSetting = "classifier dropout";
  const std::optional<double>& given = options_.recipe.dropout;
  const bool has_own = is_new() ? config.classifier_dropout || (given && family_of(config).head_dropout)
                                : earlier<double>(kSetting).has_value();
  config.classifier_dropout =
      has_own ? std::optional(resolve(kSetting, given, head_dropout_of(config))) : std::nullopt;
}

hub::DownloadOptions RunSettings::download_options() const {
  hub::DownloadOptions download = options_.download;
  if (!download.on_warning)
    download.on_warning = options_.on_warning ? options_.on_warning : options_.on_message;
  return download;
}

models::SavedModel RunSettings::load_start(const std::string& model) {
  // A branch or a tag may have moved since the run began.
  const std::optional<std::string> commit = earlier<std::string>(decision::kHubCommit);
  const bool is_pinned = commit && earlier<std::string>(decision::kHubName) == model && !is_present(model);
  const std::string source = is_pinned ? model.substr(0, model.find('@')) + '@' + *commit : model;
  const fs::path folder = models::find_model(source, download_options(), models::ModelUse::encoder);
  std::error_code absent;
  if (fs::equivalent(folder, model_folder(), absent) ||
      fs::equivalent(folder, trainer().output / models::kUnfinishedFolder, absent)) {
    refuse("`model` {} is where this run would save its own model; name another `output`", model);
  }
  const std::optional<Tokenizer> plain =
      decide(decision::kPlainTokenizer, false) ? text::read_plain_tokenizer(folder) : std::nullopt;
  models::SavedModel start = plain ? models::load_with(*plain, folder) : models::SavedModel::load(folder);
  models::remove_unfinished_mark(start);
  if (!plain) fix(decision::kTokenizer, to_hex(start.tokenizer.fingerprint()));
  if (commit || (is_new() && !start.revision.empty() && !is_present(model))) {
    decide(decision::kHubName, model);
    decide(decision::kHubCommit, start.revision);
  }
  note("--model", is_present(model) ? recorded_name(model) : model);
  fix("starting weights (--model)", to_hex(fingerprint_of(start.weights)));
  return start;
}

void RunSettings::load_weights(const models::SavedModel& start, Parameters& parameters) const {
  for (const std::string& line : models::describe(start.load_into(parameters))) say(line);
}

void RunSettings::say(const std::string& line) const {
  if (options_.on_message) options_.on_message(line);
}

}  // namespace levin::tasks
