#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/table_options.hpp"

namespace levin::formats {

/// Rows that were read together by Arrow. Only the Arrow module knows what they hold.
struct ArrowBatch;

struct Row {
  std::int64_t line = 0;  ///< Where it starts, or its number in a form that has no lines.
  Cells cells;            ///< One for each column.

  /// In a form whose values have types, each cell as JSON spells it. It may be empty for a text that is not,
  /// and is empty for a cell that has no value.
  Cells json;

  std::string problem;  ///< What makes it a bad row, if anything does.
  std::string remark;   ///< What may have caused a fault that is found in it.

  /// Where Arrow has the row's own values, so that they can be written again with their types.
  std::shared_ptr<const ArrowBatch> batch;
  std::int64_t index_in_batch = 0;

  /// A cell as a JSON value: a string, or what it was in its file, digit for digit.
  std::string as_json(std::size_t column) const;

  /// Whether a cell is spelt as JSON spells it, as a number or a boolean is in a form that has types.
  bool is_typed(std::size_t column) const { return !json.empty() && json[column] == cells[column]; }
};

/// The first rows of a table, from which to guess what its columns hold.
struct FirstRows {
  /// Short rows are padded to the table's width, so a wide table gets fewer of them.
  static constexpr std::size_t kMostCells = std::size_t{1} << 19;

  std::vector<Cells> rows;
  bool are_all = false;
};

/// A table in one form, as rows. `TableReader` adds all that the forms have in common.
class RowSource {
 public:
  struct Traits {
    bool has_header_row = false;   ///< The names come from a row, which may have been data.
    bool may_add_columns = false;  ///< Any row may have names of its own, as in JSON.
    bool is_list_of_texts = false;
    char decimal_mark = '.';  ///< For a number such as "1,234", in a column that does not tell.
  };

  /// `unit` is what `Row::line` counts.
  explicit RowSource(std::string name, std::string unit = "line")
      : name_(std::move(name)), unit_(std::move(unit)) {}
  virtual ~RowSource() = default;
  RowSource(const RowSource&) = delete;
  RowSource& operator=(const RowSource&) = delete;

  const std::string& name() const { return name_; }
  const std::string& unit() const { return unit_; }
  virtual Traits traits() const { return {}; }
  virtual const Cells& columns() const = 0;

  /// They can be taken once, and `next` gives them too.
  FirstRows take_first_rows() { return std::move(first_rows_); }

  /// Rows that hold nothing are passed over. A fault of the whole file is an `InputError`.
  virtual std::optional<Row> next() = 0;

  /// Whether a row or the end has arrived, so that `next` will not wait.
  virtual bool ready() { return true; }

  /// Such as "a.csv:7", to start a message with; and such as "line 7", where the table has been named.
  virtual std::string place(std::int64_t line) const { return place_in(name_, unit_, line); }
  virtual std::string short_place(std::int64_t line) const;
  static std::string place_in(const std::string& name, const std::string& unit, std::int64_t line);

  /// These two need `Traits::may_add_columns`. After the second, each new name in a row becomes a column.
  virtual void add_column(const std::string& /*name*/) {}
  virtual void take_new_columns() {}

  /// The classes that the file declares for a column, in the order of their ids.
  virtual Cells class_names(std::size_t /*column*/) const { return {}; }

  /// Nothing, if only reading the rows can tell.
  virtual std::optional<bool> has_more_rows_than(std::int64_t /*count*/) const { return std::nullopt; }

  /// From 0 to 1. Nothing for a pipe.
  virtual std::optional<double> share_read() const = 0;
  virtual std::int64_t stored_bytes_read() const = 0;

  /// Sentences, each with the table's name, on rows that were left out or guessed at so far.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// The same for cells that belong to no column.
  virtual std::vector<std::string> warnings_of_lost_columns() const { return {}; }

 protected:
  FirstRows& first_rows() { return first_rows_; }

  /// Empty rows would shift answers that are joined to the input by their places.
  std::string warning_of_empty_rows(std::int64_t count) const;

 private:
  std::string name_;
  std::string unit_;
  FirstRows first_rows_;
};

}  // namespace levin::formats
