#include "tasks/tables/reading.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "formats/file_list.hpp"
#include "formats/table_folder.hpp"
#include "tasks/inference/text_watch.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

// Unlike a corpus, a table to train on is held in memory.
constexpr std::size_t kMostRows = 20'000'000;

[[noreturn]] void refuse_length(const std::string& name) {
  refuse("{} has more than the limit of {} rows", name, kMostRows);
}

}  // namespace

formats::TableOptions Source::adapted(formats::TableOptions options) const {
  options.split = split;
  options.needs_labels = true;
  options.sorts_members = guess == Guessing::first_rows;
  if (guess == Guessing::whole_file && !is_sample) options.most_rows_to_sample = kMostRows;
  return options;
}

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

Paths tables_to_score(std::span<const std::filesystem::path> paths, bool classifies,
                      const InferenceOptions& options) {
  Paths tables;
  Paths named;
  std::set<std::filesystem::path> seen;
  const auto add = [&](const std::filesystem::path& table) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(table, error);
    if (seen.insert(error ? table : real).second) tables.push_back(table);
  };
  for (const std::filesystem::path& path : paths) {
    for (const std::string& pattern : formats::patterns_in(path)) {
      if (!formats::is_folder_or_glob(pattern)) {
        // A mistyped name is refused before any table is scored.
        if (pattern != "-") formats::FileList().add(pattern);
        add(named.emplace_back(pattern));
        continue;
      }
      const formats::TableFolder folder(pattern, formats::DataSplit::test);
      const std::filesystem::path& first = folder.files.front();
      const bool stays_whole = folder.holds_texts ? classifies && !folder.class_of(first).empty()
                                                  : !folder.partition_of(first).empty();
      std::ranges::for_each(stays_whole ? Paths{pattern} : folder.files, add);
      // The reader of a whole folder warns by itself.
      if (!stays_whole) warn(options, folder.warnings);
    }
  }
  warn(options, formats::warnings_of_joined_splits(named));
  return tables;
}

formats::TableOptions labelled_table(const Source& source, std::vector<std::string> familiar) {
  const TableFormat& format = source.format;
  familiar.emplace_back("id");
  return source.adapted({.header = format.header,
                         .hints = {header_hints(format, {}, RowUse::labelled).wanted, std::move(familiar)},
                         .encoding = format.encoding,
                         .sheet = format.sheet,
                         .bad_rows = format.skip_bad_rows ? formats::BadRows::skip : formats::BadRows::refuse,
                         .holds_lists = true});
}

void read_rows(formats::TableReader& table, const Source& source, const std::vector<std::size_t>& texts,
               std::optional<std::size_t> verdicts, Reading& reading,
               const std::function<void(const formats::Row&)>& add) {
  std::size_t added = 0;
  std::int64_t turned_down = 0;
  for (std::optional<formats::Row> row; source.wants_more(added) && (row = table.next());) {
    if (verdicts && (row->cells[*verdicts] == "reject" || row->cells[*verdicts] == "ignore")) {
      ++turned_down;
      continue;
    }
    if (!table.expect_texts(*row, texts)) continue;
    expect_room(table, added);
    try {
      add(*row);
      reading.row_numbers.push_back(static_cast<std::int64_t>(added) + turned_down + table.skipped_rows());
      ++added;
    } catch (const InputError& error) {
      table.reject(*row, error.what());
    }
  }
  reading.finish(table, added);
  if (turned_down > 0)
    reading.warnings.push_back(
        fmt::format("{}: rows that were rejected or ignored are left out: {}", table.name(), turned_down));
}

formats::Cells label_order(const TableFormat& format, const formats::TableReader& table, std::size_t column) {
  return format.label_order.empty() ? table.class_names(column) : format.label_order;
}

std::optional<std::size_t> first_column(const formats::TableReader& table,
                                        const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const auto column = name.empty() ? std::nullopt : table.find_column(name)) return column;
  }
  return std::nullopt;
}

std::size_t choose_column(const formats::TableReader& table, const std::string& given,
                          const std::vector<std::string>& usual, std::string_view role,
                          std::string_view option) {
  if (!given.empty()) return table.column(given);
  if (const auto column = first_column(table, usual)) return *column;
  refuse("{}: cannot tell which of the columns {} holds the {}; use {}", table.name(),
         quoted_list(table.columns()), role, option);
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
