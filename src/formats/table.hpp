#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json_lines.hpp"
#include "formats/rows/row_source.hpp"
#include "formats/stored_file.hpp"
#include "formats/table_start.hpp"

namespace levin::formats {

class TableSample;

/// Streams the rows of a table in any form, however a person or a program saved it. Rows that hold nothing
/// are passed over. Any other row is returned, or refused with its place, or told of in `warnings`.
class TableReader {
 public:
  /// A file, a pipe, "-" for standard input, a folder or a glob.
  explicit TableReader(const std::filesystem::path& path, TableOptions options = {});

  const std::string& name() const { return source_->name(); }
  const Cells& columns() const { return source_->columns(); }

  /// A row's file and line, or its sheet and number, to start a message with.
  std::string place(std::int64_t line) const { return source_->place(line); }

  /// By its name, in any letter case and spacing, or by its number. Throws if two columns have the name.
  std::optional<std::size_t> find_column(std::string_view name) const;

  /// The same, but a missing column is an `InputError` that lists those there are.
  std::size_t column(std::string_view name) const;

  /// The same, but in JSON it may be a member that only later rows have.
  std::size_t column_anywhere(const std::string& name);

  /// Whether later rows may have members that are not among the columns.
  bool may_have_later_columns() const { return traits_.may_add_columns && !sample_is_all_; }

  /// The classes that the file declares for a column, in the order of their ids. The cells hold these names.
  Cells class_names(std::size_t column) const { return source_->class_names(column); }

  /// Rows from which to guess what the columns hold: the first ones, or with `most_rows_to_sample` any.
  const std::vector<Cells>& sample() const { return sample_; }

  std::optional<Row> next();

  /// Whether a row or the end has arrived, so that `next` will not wait.
  bool ready() { return source_->ready(); }

  /// A cell as a number, with the decimal mark that its column uses.
  std::optional<double> number(const Row& row, std::size_t column) const;

  /// Throws `InputError` for the row, or counts it if bad rows are skipped.
  void reject(const Row& row, std::string_view reason);

  /// Rejects the row, and gives false, if one of these cells is a list or an object.
  bool expect_texts(const Row& row, std::span<const std::size_t> columns);

  /// Whether the columns' names come from a row, which may have been data.
  bool has_header_row() const { return traits_.has_header_row; }
  bool is_list_of_texts() const { return traits_.is_list_of_texts; }

  /// By a pass of its own over the file. False for a pipe, which can be read only once.
  bool has_more_rows_than(std::int64_t count) const;

  /// Another pass, with the same columns, that skips bad rows. Null for a pipe.
  std::unique_ptr<TableReader> read_again() const;

  std::optional<double> share_read() const { return source_->share_read(); }
  std::int64_t stored_bytes_read() const { return source_->stored_bytes_read(); }
  std::int64_t skipped_rows() const { return skipped_rows_; }

  /// A sentence for each kind of row that was left out so far.
  std::vector<std::string> warnings() const;

  /// The same for cells, which matter to a use that passes all columns on: the first rows showed no such
  /// column.
  std::vector<std::string> warnings_of_lost_columns() const { return source_->warnings_of_lost_columns(); }

 private:
  void add_column(const std::string& name);
  void find_decimal_marks();
  bool add_all_rows(TableSample& sample);
  void sample_whole_file();

  TableOptions options_;
  std::optional<StoredFile> stored_;
  std::filesystem::path path_;
  std::unique_ptr<RowSource> source_;
  RowSource::Traits traits_;

  std::vector<Cells> sample_;
  bool sample_is_all_ = false;  // Whether every row has had its say in the columns.
  Cells folded_columns_;
  std::string decimal_marks_;

  std::set<std::size_t> columns_never_met_;
  std::int64_t rows_ = 0;  // Bad ones too.
  std::int64_t skipped_rows_ = 0;
  std::string first_skipped_;
};

}  // namespace levin::formats
