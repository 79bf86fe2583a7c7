#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "levin/error.hpp"
#include "levin/model.hpp"

#pragma GCC visibility push(default)

/// Tables that go in, and the figures and answers that come out.
namespace levin::tasks {

/// How to read a table: a file or a folder in any of the forms of docs/tables.md.
struct TableFormat {
  /// By name, in any letter case, or by number from 1. Two text columns are a pair, and for a
  /// classifier more are the fields of one text. Columns that are not given are those that the model was
  /// trained on, or else are guessed. A new classifier reads each column of prose.
  std::vector<std::string> text_columns;
  std::string label_column;

  bool header = true;
  std::string encoding =
      "auto";  ///< Any that iconv knows, or "auto" for UTF-8. A byte-order mark overrules it.

  /// Skip and count rows that are malformed, or lack their text or label. `predict` never skips a row.
  bool skip_bad_rows = false;

  /// For several labels in a row: the columns of 0 and 1, in place of `label_column`; or what joins the names
  /// in a cell, if not the model's separator or a comma.
  std::vector<std::string> label_columns;
  std::string label_separator;

  /// A new model's labels get their ids in this order. Those that it does not name come after them.
  std::vector<std::string> label_order;

  std::string sheet;  ///< Of a workbook, where more than one holds a table.

  /// For a classifier: rows with this label belong to no class. Without it, that is the model's, if any.
  std::string none_label;
};

/// All of a table's column of texts, which is guessed unless `format` names it. A `.txt` file may hold one
/// text a line.
std::vector<std::string> read_texts(const std::filesystem::path& table, const TableFormat& format = {},
                                    const WarningSink& on_warning = {});

/// Classes by name. `descriptions` is empty, or has one for each name, which may be blank.
struct ClassNames {
  std::vector<std::string> names;
  std::vector<std::string> descriptions;
};

/// From a table with a column "label" or "name", and perhaps "description"; from a `.txt` file with a name on
/// each line, and perhaps a tab and a description; or from a JSON object of names and descriptions.
ClassNames read_class_names(const std::filesystem::path& file);

struct ClassFigures {
  std::string name;
  std::int64_t examples = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

/// The score to expect on new rows of the same kind, with its 95% interval.
struct Estimate {
  std::string metric;  ///< The task's main one among `Evaluation::metrics`, such as "accuracy".
  double value = 0;
  double low = 0;
  double high = 0;
};

struct Evaluation {
  /// "loss", and for classes "accuracy", "macro_f1", "mcc" and, if there are two, the "f1" of the second.
  /// For a regression, "pearson" and "spearman". MNLI's second set has the same after "mismatched_".
  /// The other tasks have their own, and no "loss". A classifier that may abstain also has the shares that
  /// got no class: "caught" of the rows with `TableFormat::none_label`, and "lost" of the others.
  MetricValues metrics;
  std::int64_t examples = 0;
  std::int64_t truncated = 0;
  std::int64_t skipped = 0;

  std::vector<ClassFigures> classes;  ///< Or labels, or kinds of entity.
  /// Examples by true class, then by predicted class. Empty for more than 100 classes, and for other tasks.
  std::vector<std::vector<std::int64_t>> confusion;

  /// Such as that the model gives the same label for every text.
  std::vector<std::string> warnings;

  /// Rows that the model has trained on. They are left out of the figures, and of `examples`.
  std::int64_t seen = 0;
  /// False if there are no others. `evaluate` then gives the figures of the `seen` rows, which show only how
  /// well the model remembers them, and `finetune` gives none.
  bool held_out = true;

  std::optional<Estimate> estimate;  ///< Only from rows that are `held_out`.
};

}  // namespace levin::tasks

#pragma GCC visibility pop
