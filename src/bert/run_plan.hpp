#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>

#include "levin/bert/folder.hpp"
#include "levin/bert/training.hpp"

namespace levin::bert {

Optimizer optimizer_named(const std::string& name, double rate, double decay);

/// Empty if the model is not to be saved.
std::filesystem::path model_folder_of(const TrainingOptions& options);

/// Throws `InputError` if saving a model in `folder` would write over a file.
void expect_no_model(const std::filesystem::path& folder);

/// The settings of one training run as they are decided. Each is recorded under its flag's name, so that the
/// `Trainer` can refuse a resume with another value by that name. The names are part of `run.json`'s format.
class RunPlan {
 public:
  /// Reads the settings of the run in the output folder, if there is one to resume. Throws `InputError` if a
  /// new run would write over a model. A new run takes `inherited` in their place.
  RunPlan(TrainingOptions options, std::string title, Settings inherited = {});

  /// `given`, or else the resumed run's value, or else `usual`.
  template <class T>
  T settle(const std::string& name, const std::optional<T>& given, const std::type_identity_t<T>& usual) {
    T value = given.value_or(earlier<T>(name).value_or(usual));
    fix(name, static_cast<Stored<T>>(value));
    return value;
  }

  template <class T>
  std::optional<T> earlier(const std::string& name) const {
    const auto found = earlier_.find(name);
    if (found == earlier_.end() || !std::holds_alternative<Stored<T>>(found->second)) return std::nullopt;
    return static_cast<T>(std::get<Stored<T>>(found->second));
  }

  /// Records what a resume must share, or what it may change.
  void fix(const std::string& name, Settings::mapped_type value);
  void note(const std::string& name, Settings::mapped_type value);

  /// Settles the recipe but for the sequence length and dropout. `usual` must have a length of run, a batch
  /// size and a rate.
  Optimizer settle_recipe(const Recipe& usual);
  int settle_sequence_length(int usual, const Config& config);
  void settle_dropout(Config& config);

  /// Finds and reads the model that the run starts from, and records it by its contents.
  SavedModel load_start(const std::string& model);

  /// Sets `parameters` from it, and tells the user what did not match.
  void load_weights(const SavedModel& start, Parameters& parameters) const;

  /// Saves `model` with the values of `parameters` whenever the run ends without an error. `finish` may
  /// change them first.
  void save_at_end(SavedModel model, const Parameters& parameters,
                   std::function<void(NamedArrays&)> finish = {});

  void say(const std::string& line) const;

  TrainerOptions& trainer() { return options_.trainer; }
  const std::filesystem::path& model_folder() const { return options_.model_folder; }

 private:
  template <class T>
  using Stored = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, std::int64_t, T>;

  void settle_length(const Recipe& usual);

  TrainingOptions options_;
  Settings earlier_;
};

}  // namespace levin::bert
