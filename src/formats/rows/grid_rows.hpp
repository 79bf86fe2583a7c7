#pragma once

#include "formats/rows/row_source.hpp"

namespace levin::formats {

/// A table whose cells belong to a column by their place, below a header if there is one: CSV, or a sheet.
class GridRows : public RowSource {
 public:
  const Cells& columns() const final { return columns_; }
  std::optional<Row> next() final;
  std::vector<std::string> warnings() const override;
  std::vector<std::string> warnings_of_lost_columns() const final;

 protected:
  GridRows(std::string name, std::string unit, TableOptions options)
      : RowSource(std::move(name), std::move(unit)), options_(std::move(options)) {}

  const TableOptions& options() const { return options_; }

  /// Takes the first rows from the layout, with the `header` in front. `title` is what stood above that.
  void name_columns(const Row& header, TableLayout layout, std::string title);
  void number_columns(TableLayout layout);
  void set_one_column(std::string name);

  /// Cuts or pads the row to the table's width.
  void resize(Row& row);

  /// A header may end in cells that have no name. Rows may have those or not.
  std::size_t least_cells() const { return least_cells_; }
  std::size_t most_cells() const { return most_cells_; }

 private:
  /// The cells of the next row. An empty line has none.
  virtual std::optional<Row> next_record() = 0;

  /// Gives the row a cell for each column, or a problem.
  virtual void fit_to_columns(Row& row) = 0;

  TableOptions options_;
  Cells columns_;
  std::size_t least_cells_ = 0;
  std::size_t most_cells_ = 0;

  std::vector<std::string> header_warnings_;
  std::int64_t repeated_headers_ = 0;
  std::int64_t inner_empty_rows_ = 0;
  std::int64_t rows_with_lost_cells_ = 0;
};

}  // namespace levin::formats
