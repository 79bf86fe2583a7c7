#include "tasks/tables/reading.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "formats/cells.hpp"

namespace levin::tasks {
namespace {

// Unlike a corpus, a table to train on is held in memory.
constexpr std::size_t kMostRows = 20'000'000;

[[noreturn]] void refuse_length(const std::string& name) {
  refuse("{} has more than the limit of {} rows", name, kMostRows);
}

}  // namespace

bool Source::wants_more(std::size_t rows) const {
  constexpr std::size_t kSampleRows = 200;
  if (rows > kMostRows) refuse_length(path.string());
  return !is_sample || rows < kSampleRows;
}

void Reading::finish(const formats::TableReader& table, std::size_t rows) {
  std::ranges::copy(table.warnings(), std::back_inserter(warnings));
  skipped_rows += table.skipped_rows();
  if (rows == 0) refuse("{} has no rows to learn from or to score", table.name());
}

formats::TableOptions labelled_table(const Source& source, std::vector<std::string> familiar) {
  const TableFormat& format = source.format;
  std::vector<std::string> wanted = format.text_columns;
  if (!format.label_column.empty()) wanted.push_back(format.label_column);
  std::erase_if(wanted, [](const std::string& name) { return formats::parse_number(name).has_value(); });
  familiar.emplace_back("id");
  return {.header = format.header,
          .hints = {std::move(wanted), std::move(familiar)},
          .encoding = format.encoding,
          .bad_rows = format.skip_bad_rows ? formats::BadRows::skip : formats::BadRows::refuse,
          .holds_lists = true};
}

bool TurnedDownRows::take(const formats::Row& row) {
  const bool is_one = verdicts_ && (row.cells[*verdicts_] == "reject" || row.cells[*verdicts_] == "ignore");
  count_ += is_one ? 1 : 0;
  return is_one;
}

void TurnedDownRows::report(Reading& reading) const {
  if (count_ > 0)
    reading.warnings.push_back(
        fmt::format("{}: rows that were rejected or ignored are left out: {}", table_.name(), count_));
}

std::optional<std::size_t> first_column(const formats::TableReader& table,
                                        const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const auto column = name.empty() ? std::nullopt : table.find_column(name)) return column;
  }
  return std::nullopt;
}

void expect_room(const formats::TableReader& table, std::size_t rows) {
  constexpr std::size_t kManyRows = 1'000'000;
  // Counting takes no memory, so a file that is too long is refused before it fills any.
  if (rows == kMostRows || (rows == kManyRows && table.has_more_rows_than(kMostRows)))
    refuse_length(table.name());
}

void expect_one_label_column(const TableFormat& format) {
  if (!format.label_columns.empty() || !format.label_separator.empty())
    refuse("several `label_columns`, or a `label_separator`, are for the task multi-label (`task`)");
}

}  // namespace levin::tasks
