#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "levin/tasks/finetuning.hpp"
#include "levin/tasks/pretraining.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// All that is known of one member of an options struct. From these records the command declares its flags
/// and words the library's messages, and a run names the settings that it stores.
struct Option {
  /// The member, in the struct that `options_of` was given.
  std::variant<bool*, int*, double*, std::string*, std::filesystem::path*, std::vector<std::string>*,
               std::optional<bool>*, std::optional<int>*, std::optional<std::int64_t>*,
               std::optional<std::uint64_t>*, std::optional<double>*, std::optional<std::string>*,
               std::vector<std::filesystem::path>*>
      target;
  std::string member;  ///< As a message names it, between backticks.
  std::string flag;    ///< It is also the key of the setting in `run.json`, so it cannot change.
  std::string help;

  /// The value where neither the user nor the task's recipe gives one.
  std::optional<Settings::mapped_type> fallback;
  /// What the help gives as the default, if not `fallback`.
  std::string shown_default;

  std::string placeholder;
  std::vector<std::string> choices;
  std::optional<double> minimum;
  std::string excludes;      ///< A flag that cannot go with it.
  std::string alias;         ///< KerasNLP's name.
  bool is_negation = false;  ///< The flag turns the member off.
};

std::vector<Option> options_of(Recipe& recipe);
std::vector<Option> options_of(UpdateOptions& update);
std::vector<Option> options_of(FinetuneOptions& options);
std::vector<Option> options_of(PretrainOptions& options);
std::vector<Option> options_of(TableFormat& format);
std::vector<Option> options_of(CallOptions& call);

/// Each flag of those, by the member that it sets.
const std::map<std::string, std::string>& flags_by_member();

}  // namespace levin::tasks

#pragma GCC visibility pop
