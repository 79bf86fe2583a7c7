#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "levin/json.hpp"
#include "levin/tasks/loaded_model.hpp"
#include "levin/tasks/tables.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// A row to which two models give different answers.
struct ChangedRow {
  std::size_t table = 0;  ///< Its file, as an index into `Comparison::tables`.
  std::int64_t row = 0;   ///< Among that file's data rows, from 0.
  std::int64_t line = 0;
  std::string text;  ///< A line break parts the two texts of a pair.

  /// Each is a name, a number or a text; or for several labels and for entities, a list.
  JsonValue label;
  JsonValue answer;
  JsonValue against;

  /// The row's score with `answer`, less its score with `against`. For an amount, how much nearer `answer`
  /// is.
  double gain = 0;
};

/// Two models on the same rows.
struct Comparison {
  Estimate estimate;
  Estimate against;
  Estimate difference;  ///< The first less the second. It is more than luck if its interval leaves out 0.

  std::int64_t examples = 0;
  std::int64_t seen = 0;  ///< Rows that either model has trained on. They are not among the `examples`.
  std::int64_t skipped = 0;

  /// Those that got worse come first, and then those that got better, each by the size of their gain.
  std::vector<ChangedRow> changed;
  std::int64_t better = 0;
  std::int64_t worse = 0;

  std::vector<std::filesystem::path>
      tables;  ///< Those that were read: of a folder or a glob, its test split.
  std::vector<std::string> warnings;
};

/// Compares two models of one task by its main metric, on the rows that neither has trained on. Their labels
/// may differ, and a row is then wrong for a model that lacks its label.
///
/// Throws `InputError` for models of two tasks, for embedders, for a pipe, and if no row is left.
Comparison compare(const LoadedModel& model, const LoadedModel& against,
                   std::span<const std::filesystem::path> paths, const TableFormat& format = {},
                   const CallOptions& call = {});

}  // namespace levin::tasks

#pragma GCC visibility pop
