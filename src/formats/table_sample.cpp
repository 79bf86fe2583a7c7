#include "formats/table_sample.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "formats/cells.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kMostDrawnRows = 2000;
constexpr std::size_t kMostBytes = std::size_t{64}
                                   << 20;  // For the drawn rows, and again for those that stay.

std::size_t bytes_of(const Cells& row) {
  std::size_t bytes = 0;
  for (const std::string& cell : row) bytes += sizeof(std::string) + cell.size();
  return bytes;
}

}  // namespace

void TableSample::add(Cells row) {
  const std::uint64_t lot = random::draw64(0, rows_++) | 1U;
  if (staying_bytes_ < kMostBytes && shows_a_rare_column(row)) {
    staying_bytes_ += bytes_of(row);
    kept_.push_back({std::move(row), 0});
  } else if (lot <= highest_lot_) {
    ++drawn_rows_;
    drawn_bytes_ += bytes_of(row);
    kept_.push_back({std::move(row), lot});
    while (drawn_rows_ > kMostDrawnRows || drawn_bytes_ > kMostBytes) thin_out();
  }
}

bool TableSample::shows_a_rare_column(const Cells& row) {
  constexpr std::size_t kWideTable = 100;
  const std::size_t enough_rows = row.size() < kWideTable ? 20 : 1;
  rows_by_column_.resize(std::max(rows_by_column_.size(), row.size()));
  bool shows = false;
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (rows_by_column_[column] >= enough_rows || is_blank(row[column])) continue;
    ++rows_by_column_[column];
    shows = true;
  }
  return shows;
}

void TableSample::thin_out() {
  highest_lot_ /= 2;
  for (const Kept& row : kept_) {
    if (row.lot <= highest_lot_) continue;
    --drawn_rows_;
    drawn_bytes_ -= bytes_of(row.cells);
  }
  std::erase_if(kept_, [&](const Kept& row) { return row.lot > highest_lot_; });
}

std::vector<Cells> TableSample::rows(std::size_t width) && {
  constexpr std::size_t kMostCells = std::size_t{1} << 22;
  while (drawn_rows_ > 0 && kept_.size() * width > kMostCells) thin_out();
  kept_.resize(std::min(kept_.size(), kMostCells / width));
  std::vector<Cells> rows;
  rows.reserve(kept_.size());
  for (Kept& row : kept_) rows.emplace_back(std::move(row.cells)).resize(width);
  return rows;
}

}  // namespace levin::formats
