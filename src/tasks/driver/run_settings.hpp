#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>

#include "core/fail.hpp"
#include "levin/models/folder.hpp"
#include "levin/tasks/options.hpp"
#include "tasks/driver/decisions.hpp"

namespace levin::tasks {

Optimizer optimizer_named(const std::string& name, double rate, double decay);

/// Empty if the model is not to be saved.
std::filesystem::path model_folder_of(const TrainingOptions& options);

/// The record of a member, such as `&Recipe::warmup`.
template <class Options, class T>
Option option_of(T Options::*member) {
  Options options;
  for (Option& option : options_of(options)) {
    if (option.target == decltype(option.target)(&(options.*member))) return option;
  }
  fail("an option has no record");
}

/// The settings of one training run as they are decided. Each is recorded, so that the `Trainer` can refuse a
/// resume with another value. The keys are part of `run.json`'s format: an option's flag, or one of
/// decisions.hpp.
class RunSettings {
 public:
  /// Reads the settings of the run in the output folder, if there is one to resume. A new run takes
  /// `inherited` in their place.
  RunSettings(TrainingOptions options, std::string title, Settings inherited = {});

  /// `given`, or else the resumed run's value, or else `fallback`.
  template <class T>
  T resolve(const std::string& name, const std::optional<T>& given, const std::type_identity_t<T>& fallback) {
    T value = given.value_or(earlier<T>(name).value_or(fallback));
    fix(name, static_cast<Stored<T>>(value));
    return value;
  }

  /// The same for an option. Without a `fallback`, that of its record serves.
  template <class Options, class T>
  T resolve(const Options& given, std::optional<T> Options::*member,
            const std::optional<std::type_identity_t<T>>& fallback = std::nullopt) {
    const Option option = option_of(member);
    // A run that is older than the option had the default of its record.
    if (option.fallback) trainer().record.assumed.emplace(option.flag, *option.fallback);
    return resolve(option.flag, given.*member,
                   fallback ? *fallback : static_cast<T>(std::get<Stored<T>>(option.fallback.value())));
  }

  /// The resumed run's value of a decision, or else `today`'s.
  template <class T>
  T decide(const char* key, const T& today) {
    return resolve<T>(key, std::nullopt, today);
  }

  template <class T>
  std::optional<T> earlier(const std::string& name) const {
    const auto found = earlier_.find(name);
    if (found == earlier_.end() || !std::holds_alternative<Stored<T>>(found->second)) return std::nullopt;
    return static_cast<T>(std::get<Stored<T>>(found->second));
  }

  /// Whether there are no earlier settings to go by.
  bool is_new() const { return earlier_.empty(); }

  /// Records what a resume must share, or what it may change.
  void fix(const std::string& name, Settings::mapped_type value);
  void note(const std::string& name, Settings::mapped_type value);

  /// Resolves the recipe but for the sequence length and dropout. `defaults` must have a length of run, a
  /// batch size and a rate.
  Optimizer resolve_recipe(const Recipe& defaults);
  int resolve_sequence_length(int fallback, const models::Config& config);

  /// For a task that can read long texts in windows, whether this run does.
  bool resolve_windows();

  void resolve_dropout(models::Config& config, std::optional<double> fallback = {});

  hub::DownloadOptions download_options() const;

  /// Finds and reads the model that the run starts from, and records it by its contents.
  models::SavedModel load_start(const std::string& model);

  /// Sets `parameters` from it, and tells the user what did not match.
  void load_weights(const models::SavedModel& start, Parameters& parameters) const;

  void say(const std::string& line) const;

  const TrainingOptions& options() const { return options_; }
  TrainerOptions& trainer() { return options_.trainer; }
  const std::filesystem::path& model_folder() const { return options_.model_folder; }

 private:
  template <class T>
  using Stored = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, std::int64_t, T>;

  void resolve_length(const Recipe& defaults);
  void resolve_update();
  void resolve_head_dropout(models::Config& config);

  TrainingOptions options_;
  Settings earlier_;
};

}  // namespace levin::tasks
