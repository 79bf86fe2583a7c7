#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "levin/hub.hpp"
#include "levin/json.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

#pragma GCC visibility push(default)

/// Finding the rows of a labelled table that need another look.
namespace levin::tasks {

struct AuditOptions {
  std::filesystem::path input;
  std::filesystem::path validation;  ///< A file whose texts should not be in `input`. It needs no labels.
  TableFormat format;

  /// "classification" or "multi-label". Without it, the first of those that can read the table.
  std::string task;

  /// An encoder, as `find_model` takes it. Without it, the one that `finetune` would choose.
  std::string model;
  hub::DownloadOptions download;

  /// Without a `sequence_length`, the encoder reads the first 128 tokens of a text.
  InferenceOptions inference;
};

enum class SuspectKind : std::uint8_t {
  label,      ///< The other rows speak against its label.
  duplicate,  ///< An earlier row has the same text, or nearly, and the same label.
  conflict,   ///< Another row has the same text, or nearly, and another label.
  outlier,    ///< No other row is like it.
  leak,       ///< The validation file has its text too.
};

std::string_view to_string(SuspectKind kind);

/// One finding. A row may have several.
struct Suspect {
  std::int64_t row = 0;  ///< Among the file's data rows, from 0.
  std::int64_t line = 0;
  SuspectKind kind = SuspectKind::label;
  std::string text;  ///< A line break parts the two texts of a pair.
  std::vector<std::string> labels;

  /// For a label or a conflict: what a model that never saw this text gives it.
  std::optional<std::vector<std::string>> suggested;

  /// From 0 to 1. For a label or a conflict, it is that model's probability that the label is another.
  double score = 0;

  /// For a duplicate or a conflict, the row that has the text too. For a leak, that row of the validation
  /// file.
  std::optional<std::int64_t> other_row;
};

struct Audit {
  std::vector<Suspect> suspects;  ///< The highest score first.
  std::int64_t rows = 0;
  std::int64_t skipped = 0;

  bool is_multi_label = false;
  std::string label_separator = ",";      ///< Joins several labels in a cell, as the table does.
  std::vector<std::string> value_labels;  ///< As in `HeadInfo`.

  std::string model;
  std::string summary;  ///< What was found, in words.
  std::vector<std::string> warnings;
  std::vector<std::filesystem::path> sources;  ///< The files that were read.

  /// A line of `levin audit`.
  JsonValue to_json(const Suspect& suspect) const;

  /// Writes the suspects as a table, to a file whose name ends in ".csv" or ".html". Nobody gets to read it
  /// who cannot read the `sources`.
  void write(const std::filesystem::path& output) const;

  /// Throws `InputError` for a name that `write` would refuse.
  static void expect_writable(const std::filesystem::path& output);
};

/// Throws `InputError` if the `model` has trained on some of the rows.
Audit audit(const AuditOptions& options);

}  // namespace levin::tasks

#pragma GCC visibility pop
