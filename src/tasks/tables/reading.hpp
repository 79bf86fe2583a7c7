#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/table.hpp"
#include "levin/models/folder.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"
#include "tasks/tables/columns.hpp"

/// What the readers of all tasks' labelled files take and give.
namespace levin::tasks {

struct Source {
  std::filesystem::path path;
  TableFormat format;
  models::HeadInfo trained;  ///< What a model or a training file has for columns and labels, if anything.
  bool is_sample = false;    ///< Only the first rows are wanted.
  Guessing guess = Guessing::whole_file;
  formats::DataSplit split = formats::DataSplit::train;

  /// The options, with what they need to read this file for its labels.
  formats::TableOptions adapted(formats::TableOptions options) const;

  /// Whether to read on after so many rows. Throws `InputError` at the limit.
  bool wants_more(std::size_t rows) const;
};

/// What a reader found besides the rows.
struct Reading {
  models::HeadInfo head;
  std::vector<std::string> notes;  ///< For the user.
  std::vector<std::string> warnings;
  std::int64_t skipped_rows = 0;
  std::vector<Text> none_texts;  ///< Of the rows that belong to no class.

  /// The number of each row that was read among the file's data rows, from 0, if the reader may leave some
  /// out.
  std::vector<std::int64_t> row_numbers;
  std::int64_t number_of(std::size_t index) const {
    return index < row_numbers.size() ? row_numbers[index] : static_cast<std::int64_t>(index);
  }

  /// Takes the table's warnings, and throws `InputError` if it gave no `rows`.
  void finish(const formats::TableReader& table, std::size_t rows);
};

/// The tables to score a model on. Each path may be a list with commas. A folder or a glob gives its files,
/// or those of its test split. It stays whole if its subfolders hold a column; those that are named after
/// classes count only if the model `classifies`. The `options` get the warnings of files that are left out.
std::vector<std::filesystem::path> tables_to_score(std::span<const std::filesystem::path> paths,
                                                   bool classifies, const InferenceOptions& options);

/// For a table of labelled rows whose header may have `familiar` names.
formats::TableOptions labelled_table(const Source& source, std::vector<std::string> familiar);

/// Passes each row to `add`, which throws `InputError` with what is wrong with a bad one, and then finishes
/// `reading`. A row with a JSON list or object in one of the `texts` is bad too. Prodigy keeps the rows that
/// were rejected or ignored, and says so in the column of `verdicts`.
void read_rows(formats::TableReader& table, const Source& source, const std::vector<std::size_t>& texts,
               std::optional<std::size_t> verdicts, Reading& reading,
               const std::function<void(const formats::Row&)>& add);

/// The labels in the order of their ids: as the user gives them, or else as the file declares them.
formats::Cells label_order(const TableFormat& format, const formats::TableReader& table, std::size_t column);

/// The first of the names that a column has.
std::optional<std::size_t> first_column(const formats::TableReader& table,
                                        const std::vector<std::string>& names);

/// The column that is `given` in `option`, or else the first of the `usual` ones. It holds the `role`.
std::size_t choose_column(const formats::TableReader& table, const std::string& given,
                          const std::vector<std::string>& usual, std::string_view role,
                          std::string_view option);

/// Throws `InputError` if a table that has given so many rows has more than can be held in memory.
void expect_room(const formats::TableReader& table, std::size_t rows);

/// Throws `InputError` if the format has the options of a table with several labels in a row.
void expect_one_label_column(const TableFormat& format);

}  // namespace levin::tasks
