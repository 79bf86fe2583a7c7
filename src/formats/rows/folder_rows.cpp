#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/rows/forms.hpp"
#include "formats/rows/object_rows.hpp"
#include "formats/rows/open_rows.hpp"
#include "formats/table_folder.hpp"

namespace levin::formats {
namespace {

namespace fs = std::filesystem;

void append(const std::vector<std::string>& more, std::vector<std::string>& all) {
  all.insert(all.end(), more.begin(), more.end());
}

TableOptions named(TableOptions options, std::string name) {
  options.name = std::move(name);
  return options;
}

/// A row for each file, with the columns "id", "text" and, if the files lie in subfolders, "label".
class TextFiles final : public ObjectRows {
 public:
  TextFiles(TableFolder folder, const TableOptions& options)
      : ObjectRows(named(options, folder.name), "file"),
        folder_(std::move(folder)),
        encoding_(options.encoding) {
    read_first_rows(kSampleLines);
  }

  std::string place(std::int64_t line) const override { return folder_.files[line - 1].string(); }
  std::string short_place(std::int64_t line) const override { return place(line); }
  std::optional<bool> has_more_rows_than(std::int64_t count) const override {
    return std::ssize(folder_.files) > count;
  }
  std::int64_t stored_bytes_read() const override { return bytes_read_; }
  std::vector<std::string> warnings() const override { return folder_.warnings; }

 private:
  std::optional<Object> next_object() override {
    constexpr std::size_t kMaxTextBytes = std::size_t{16} << 20;
    if (count_ == std::ssize(folder_.files)) return std::nullopt;
    const fs::path& file = folder_.files[count_++];
    Object object{.line = count_,
                  .share_read = static_cast<double>(count_) / static_cast<double>(folder_.files.size())};
    LineReader lines(file, {.encoding = encoding_, .keep_damaged = true});
    std::string text;
    while (const auto line = lines.next()) {
      if (lines.damaged()) object.problem = problem_of_damage(lines);
      if (text.append(*line).append("\n").size() > kMaxTextBytes)
        refuse("{} is larger than the limit of {} for one text", file.string(), format_bytes(kMaxTextBytes));
    }
    bytes_read_ += lines.stored_bytes_read();
    const std::string label = folder_.class_of(file);
    object.text = json_object({{"id", quoted_for_json(file.lexically_relative(folder_.root).string())},
                               {"text", quoted_for_json(trimmed(text))},
                               {"label", label.empty() ? "" : quoted_for_json(label)}});
    return object;
  }

  TableFolder folder_;
  std::string encoding_;
  std::int64_t count_ = 0;
  std::int64_t bytes_read_ = 0;
};

/// Files that are one table, with one open at a time. Their columns may come in any order.
class Shards final : public RowSource {
 public:
  Shards(TableFolder folder, TableOptions options)
      : RowSource(folder.name),
        folder_(std::move(folder)),
        options_(std::move(options)),
        warnings_(folder_.warnings) {
    expect_one_form();
    open_next();
    traits_ = shard_->traits();
    for (std::size_t column = 0; column < columns_.size(); ++column)
      class_names_.push_back(sources_[column] ? shard_->class_names(*sources_[column]) : Cells());
    sample_first_shard();
  }

  Traits traits() const override { return traits_; }
  const Cells& columns() const override { return columns_; }
  Cells class_names(std::size_t column) const override {
    return column < class_names_.size() ? class_names_[column] : Cells();
  }

  std::optional<Row> next() override {
    std::optional<Row> row;
    while (!(row = shard_->next())) {
      if (starts_.size() == folder_.files.size()) return std::nullopt;
      open_next();
    }
    last_line_ = row->line += starts_.back().lines_before;
    if (!row->problem.empty()) return row;
    if (takes_new_columns_) adopt_columns();
    row->cells = aligned(std::move(row->cells), false);
    if (!row->json.empty()) row->json = aligned(std::move(row->json), true);
    return row;
  }

  std::string place(std::int64_t line) const override {
    const Start& start = *(std::ranges::lower_bound(starts_, line, {}, &Start::lines_before) - 1);
    return place_in(start.name, start.unit, line - start.lines_before);
  }
  std::string short_place(std::int64_t line) const override { return place(line); }

  void add_column(const std::string& name) override {
    columns_.push_back(name);
    match_columns();
  }

  void take_new_columns() override {
    takes_new_columns_ = traits_.may_add_columns;
    shard_->take_new_columns();
  }

  std::optional<double> share_read() const override {
    const auto done = static_cast<double>(starts_.size() - 1);
    return (done + shard_->share_read().value_or(0)) / static_cast<double>(folder_.files.size());
  }

  std::int64_t stored_bytes_read() const override { return bytes_before_ + shard_->stored_bytes_read(); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> all = warnings_;
    append(shard_->warnings(), all);
    return all;
  }

  std::vector<std::string> warnings_of_lost_columns() const override {
    std::vector<std::string> all = lost_columns_;
    append(shard_->warnings_of_lost_columns(), all);
    if (!unused_.empty())
      all.push_back(fmt::format("{}: members that its first file lacks were left out: \"{:.60}\"", name(),
                                fmt::join(unused_, "\", \"")));
    return all;
  }

 private:
  struct Start {
    std::int64_t lines_before;
    std::string name;
    std::string unit;
  };

  // One table is often published in two forms, whose rows would then all come twice.
  void expect_one_form() const {
    const Paths& files = folder_.files;
    const auto other = std::ranges::adjacent_find(files, std::not_equal_to(), extension_of);
    if (other == files.end()) return;
    refuse(
        "{} has tables in several forms, such as {} and {}; name the files of one by a pattern in quotes, "
        "such as '*{}'",
        name(), other[0].filename().string(), other[1].filename().string(), other->extension().string());
  }

  // A table that is split by its label has just one in its first shard, so those rows are not all.
  void sample_first_shard() {
    FirstRows first = shard_->take_first_rows();
    for (Cells& row : first.rows) {
      row.resize(shard_->columns().size());
      first_rows().rows.push_back(aligned(std::move(row), false));
    }
    first_rows().are_all = first.are_all && folder_.files.size() == 1;
  }

  void open_next() {
    if (shard_) {
      append(shard_->warnings(), warnings_);
      append(shard_->warnings_of_lost_columns(), lost_columns_);
      bytes_before_ += shard_->stored_bytes_read();
    }
    const fs::path& file = folder_.files[starts_.size()];
    shard_ = open_rows(file, named(options_, file.string()));
    partition_ = folder_.partition_of(file);
    if (starts_.empty()) {
      columns_ = shard_->columns();
      for (const auto& [name, value] : partition_) {
        if (std::ranges::count(columns_, name) == 0) columns_.push_back(name);
      }
    }
    starts_.push_back({last_line_, shard_->name(), shard_->unit()});
    is_matched_.clear();
    sources_.clear();
    match_columns();
    if (takes_new_columns_) return shard_->take_new_columns();
    for (std::size_t i = 0; i < is_matched_.size(); ++i) {
      const std::string& name = shard_->columns()[i];
      if (is_matched_[i] || name.empty()) continue;
      if (!shard_->traits().may_add_columns) refuse_columns("has", name);
      unused_.insert(name);
    }
  }

  // Finds each column that has no source yet in the shard, or else in its path.
  void match_columns() {
    Cells keys;
    std::ranges::transform(shard_->columns(), std::back_inserter(keys), folded);
    is_matched_.resize(keys.size());
    for (std::size_t column = sources_.size(); column < columns_.size(); ++column) {
      const std::string key = folded(columns_[column]);
      std::size_t own = 0;
      while (own < keys.size() && (is_matched_[own] || keys[own] != key)) ++own;
      if (own == keys.size() && (key.empty() || value_in_path(column))) {
        sources_.emplace_back();
        continue;
      }
      if (own == keys.size()) {
        if (!shard_->traits().may_add_columns) refuse_columns("lacks", columns_[column]);
        shard_->add_column(columns_[column]);
        keys.push_back(key);
        is_matched_.push_back(false);
      }
      is_matched_[own] = true;
      sources_.emplace_back(own);
    }
  }

  void adopt_columns() {
    is_matched_.resize(shard_->columns().size());
    for (std::size_t own = 0; own < is_matched_.size() && columns_.size() < kMaxColumns; ++own) {
      if (is_matched_[own]) continue;
      is_matched_[own] = true;
      columns_.push_back(shard_->columns()[own]);
      sources_.emplace_back(own);
    }
  }

  [[noreturn]] void refuse_columns(std::string_view verb, const std::string& column) const {
    refuse(
        "{} {} the column \"{:.60}\", unlike {}. A folder is one table, so name just the files that belong "
        "together",
        shard_->name(), verb, column, starts_.front().name);
  }

  std::optional<std::string> value_in_path(std::size_t column) const {
    for (const auto& [name, value] : partition_) {
      if (name == columns_[column]) return value;
    }
    return std::nullopt;
  }

  Cells aligned(Cells own, bool as_json) const {
    Cells cells(columns_.size());
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (sources_[column]) {
        cells[column] = std::move(own[*sources_[column]]);
      } else if (!as_json) {
        cells[column] = value_in_path(column).value_or("");
      }
    }
    return cells;
  }

  TableFolder folder_;
  TableOptions options_;
  Traits traits_;
  Cells columns_;
  std::vector<Cells> class_names_;
  bool takes_new_columns_ = false;

  std::unique_ptr<RowSource> shard_;
  std::vector<std::pair<std::string, std::string>> partition_;
  std::vector<std::optional<std::size_t>> sources_;  // For each column, the shard's own.
  std::vector<bool> is_matched_;                     // For each of the shard's columns.

  std::vector<Start> starts_;
  std::int64_t last_line_ = 0;
  std::int64_t bytes_before_ = 0;
  std::vector<std::string> warnings_;
  std::vector<std::string> lost_columns_;
  std::set<std::string> unused_;
};

}  // namespace

std::unique_ptr<RowSource> folder_rows(const fs::path& folder_or_glob, const TableOptions& options) {
  TableFolder folder(folder_or_glob, options.split);
  if (folder.holds_texts && options.needs_labels && folder.class_of(folder.files.front()).empty())
    refuse("{} has a text in each file, and no classes; put the files in a subfolder for each class",
           folder.name);
  if (folder.holds_texts) return std::make_unique<TextFiles>(std::move(folder), options);
  return std::make_unique<Shards>(std::move(folder), options);
}

}  // namespace levin::formats
