#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/rows/forms.hpp"
#include "formats/rows/grid_rows.hpp"
#include "formats/splits.hpp"
#include "formats/workbook/workbook.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kMaxSheets = 1000;

/// A sheet whose first rows have been read.
struct StartedSheet {
  StartedSheet(const Workbook& workbook, std::size_t tab, const std::string& file, std::size_t most_rows)
      : name(fmt::format("{}, sheet \"{:.60}\"", file, workbook.tabs()[tab].name)),
        sheet(workbook.open(tab, name)) {
    constexpr std::size_t kEnoughBytes = std::size_t{16} << 20;
    std::size_t width = 0;
    for (std::size_t bytes = 0;
         rows.size() < most_rows && rows.size() * width < FirstRows::kMostCells && bytes < kEnoughBytes;) {
      std::optional<Row> row = sheet->next();
      has_ended = !row;
      if (has_ended) break;
      width = std::max(width, row->cells.size());
      for (const std::string& cell : row->cells) bytes += cell.size();
      rows.push_back(*std::move(row));
    }
    // They get one width, as they would in a CSV file.
    for (const Row& row : rows) {
      if (records.size() * width >= FirstRows::kMostCells) break;
      records.emplace_back(row.line - 1, row.cells).cells.resize(width);
    }
  }

  // A few lines in one column are notes, unless a name shows that they are texts.
  bool holds_table(const HeaderHints& hints) const {
    const auto is_wide = [](const Row& row) {
      return std::ranges::count_if(row.cells, std::not_fn(is_blank)) > 1;
    };
    return !has_ended || std::ranges::count_if(rows, is_wide) > 1 || has_names(records, hints.familiar, 1);
  }

  std::string name;
  std::unique_ptr<Sheet> sheet;
  std::deque<Row> rows;
  std::vector<Record> records;
  bool has_ended = false;
};

Cells names_of(const Workbook& workbook, const std::vector<std::size_t>& tabs) {
  Cells names;
  for (const std::size_t tab : tabs) names.push_back(workbook.tabs()[tab].name);
  return names;
}

std::string quoted_names(Cells names) {
  constexpr std::size_t kShown = 20;
  names.resize(std::min(names.size(), kShown));
  return fmt::format("\"{:.60}\"", fmt::join(names, "\", \""));
}

// The sheet that is named; else the only visible one that holds a table, or that has the wanted columns or
// split.
std::size_t choose_tab(const Workbook& workbook, const TableOptions& options) {
  constexpr std::size_t kEnoughRows = 12;
  const std::vector<Workbook::Tab>& tabs = workbook.tabs();
  if (tabs.size() > kMaxSheets) refuse("{} has more than the limit of {} sheets", options.name, kMaxSheets);
  if (tabs.size() == 1) return 0;
  std::vector<std::size_t> all;
  std::vector<std::size_t> filled;
  std::vector<std::size_t> tables;
  std::vector<std::size_t> fitting;
  for (std::size_t tab = 0; tab < tabs.size(); ++tab) {
    all.push_back(tab);
    if (!options.sheet.empty() && folded(tabs[tab].name) == folded(options.sheet)) return tab;
    if (!options.sheet.empty() || tabs[tab].is_hidden) continue;
    const StartedSheet start(workbook, tab, options.name, kEnoughRows);
    if (start.rows.empty()) continue;
    filled.push_back(tab);
    if (start.holds_table(options.hints)) tables.push_back(tab);
    if (has_names(start.records, options.hints.wanted, options.hints.wanted.size())) fitting.push_back(tab);
  }
  if (!options.sheet.empty())
    refuse("{} has no sheet \"{:.60}\"; its sheets are {}", options.name, options.sheet,
           quoted_names(names_of(workbook, all)));
  if (filled.empty()) refuse("{} is empty", options.name);
  if (tables.empty()) tables = filled;
  if (tables.size() == 1) return tables.front();
  if (fitting.size() == 1) return fitting.front();
  const Cells names = names_of(workbook, tables);
  if (options.split != DataSplit::unknown && std::ranges::all_of(names, is_plain_split)) {
    try {
      return tables[choose_split(splits_of(names), options.split, "choose one with `sheet`")];
    } catch (const InputError& error) {
      refuse("{}: {}", options.name, error.what());
    }
  }
  refuse("{} has tables in the sheets {}; choose one with `sheet`", options.name, quoted_names(names));
}

class SheetRows final : public GridRows {
 public:
  SheetRows(std::unique_ptr<Workbook> workbook, StartedSheet start, std::int64_t file_size,
            const TableOptions& options)
      : GridRows(start.name, "row", options),
        workbook_(std::move(workbook)),
        sheet_(std::move(start.sheet)),
        ahead_(std::move(start.rows)),
        file_size_(file_size),
        rows_at_start_(ahead_.size()),
        share_at_start_(sheet_->share_read()) {
    if (ahead_.empty()) refuse("{} is empty", name());
    first_rows().are_all = start.has_ended && start.records.size() == ahead_.size();
    TableLayout layout =
        find_layout(std::move(start.records), options.header ? options.hints : HeaderHints());
    if (!options.header) {
      last_number_ = ahead_.front().line - 1;
      number_columns(std::move(layout));
      return;
    }
    last_number_ = layout.lines_above + 1;
    const Cells& top = ahead_.front().cells;
    std::string title = ahead_.front().line < last_number_ ? *std::ranges::find_if_not(top, is_blank) : "";
    while (!ahead_.empty() && ahead_.front().line <= last_number_) ahead_.pop_front();
    header_ends_ = sheet_->ends_of_merges(last_number_);
    for (std::size_t i = 1; i < layout.first_rows.size(); ++i)
      clear_header_cells(ahead_[i - 1].line, layout.first_rows[i]);
    const Row header{.line = last_number_, .cells = layout.first_rows.front()};
    name_columns(header, std::move(layout), std::move(title));
  }

  Traits traits() const override { return {.has_header_row = true}; }

  std::optional<bool> has_more_rows_than(std::int64_t count) const override {
    return count >= kMaxSheetRows ? std::optional(false) : std::nullopt;
  }

  std::optional<double> share_read() const override {
    return sheet_->share_read() -
           share_at_start_ * static_cast<double>(ahead_.size()) / static_cast<double>(rows_at_start_);
  }

  std::int64_t stored_bytes_read() const override {
    return static_cast<std::int64_t>(sheet_->share_read() * static_cast<double>(file_size_));
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings = GridRows::warnings();
    if (rows_with_remarks_ > 0)
      warnings.push_back(fmt::format("{}. Rows with such cells, which were read as blank: {}", first_remark_,
                                     rows_with_remarks_));
    return warnings;
  }

 private:
  std::optional<Row> next_record() override {
    if (ahead_.empty()) {
      std::optional<Row> row = sheet_->next();
      if (!row) return std::nullopt;
      ahead_.push_back(*std::move(row));
    }
    if (++last_number_ < ahead_.front().line) return Row();
    Row row = std::move(ahead_.front());
    ahead_.pop_front();
    clear_header_cells(row.line, row.cells);
    clear_header_cells(row.line, row.json);
    if (!row.remark.empty() && rows_with_remarks_++ == 0) first_remark_ = place(row.line) + ": " + row.remark;
    return row;
  }

  // A column's name that is merged downwards is no value of the rows below.
  void clear_header_cells(std::int64_t number, Cells& cells) const {
    for (std::size_t column = 0; column < std::min(cells.size(), header_ends_.size()); ++column) {
      if (number <= header_ends_[column]) cells[column].clear();
    }
  }

  // A cell has its column, so no row is too short or too long.
  void fit_to_columns(Row& row) override { resize(row); }

  std::unique_ptr<Workbook> workbook_;
  std::unique_ptr<Sheet> sheet_;
  std::deque<Row> ahead_;
  std::int64_t last_number_ = 0;
  std::vector<std::int64_t> header_ends_;  // For each column, the last row that its name is merged into.

  std::int64_t file_size_;
  std::size_t rows_at_start_;
  double share_at_start_;

  std::int64_t rows_with_remarks_ = 0;
  std::string first_remark_;
};

}  // namespace

std::unique_ptr<RowSource> sheet_rows(const std::filesystem::path& file, const TableOptions& options) {
  const XmlArchive archive(file, options.name);
  std::unique_ptr<Workbook> workbook = open_xlsx(archive);
  if (!workbook) workbook = open_ods(archive);
  if (!workbook)
    refuse("{} is a zip archive or a document, and no workbook; unpack it, or save its table as CSV",
           options.name);
  StartedSheet start(*workbook, choose_tab(*workbook, options), options.name, kSampleLines);
  return std::make_unique<SheetRows>(std::move(workbook), std::move(start), archive.size(), options);
}

}  // namespace levin::formats
