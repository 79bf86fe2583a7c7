#pragma once

#include <cstdint>
#include <vector>

#include "formats/table_layout.hpp"

namespace levin::formats {

/// Draws rows evenly from a table of any length, in bounded memory. It also keeps the first rows that fill
/// each column, so that a column which is nearly always blank shows what it holds.
class TableSample {
 public:
  /// A row may be wider than those before it.
  void add(Cells row);

  /// In the table's order, each padded to `width`.
  std::vector<Cells> rows(std::size_t width) &&;

 private:
  struct Kept {
    Cells cells;
    std::uint64_t lot;  // Random. It is 0 for a row that stays.
  };

  bool shows_a_rare_column(const Cells& row);
  void thin_out();

  std::vector<Kept> kept_;
  std::vector<std::size_t> rows_by_column_;
  std::uint64_t rows_ = 0;
  std::uint64_t highest_lot_ = UINT64_MAX;
  std::size_t drawn_rows_ = 0;
  std::size_t drawn_bytes_ = 0;
  std::size_t staying_bytes_ = 0;
};

}  // namespace levin::formats
