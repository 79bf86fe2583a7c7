#include "formats/rows/object_rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/table_start.hpp"

namespace levin::formats {

bool ObjectRows::read_ahead() {
  std::optional<Object> object = next_object();
  if (!object) return false;
  ahead_.push_back(*std::move(object));
  return true;
}

// An object that is bad is refused when its turn comes.
void ObjectRows::read_first_rows(std::size_t count, bool ends_there) {
  constexpr std::size_t kEnoughBytes = std::size_t{16} << 20;
  FirstRows& first = first_rows();
  std::string first_problem;
  for (std::size_t bytes = 0;
       ahead_.size() < count && bytes < kEnoughBytes && columns().size() <= kMaxColumns;) {
    first.are_all = !read_ahead();
    if (first.are_all) break;
    const Object& object = ahead_.back();
    bytes += object.text.size();
    std::string problem = object.problem;
    try {
      const Cells values =
          is_blank(object.text) ? Cells() : columns_.values_of(object.text, JsonColumns::NewMembers::add);
      if (!values.empty() && first.rows.size() * values.size() <= FirstRows::kMostCells)
        std::ranges::transform(values, std::back_inserter(first.rows.emplace_back()), cell_of);
    } catch (const InputError& error) {
      if (problem.empty()) problem = error.what();
    }
    if (first_problem.empty() && !problem.empty()) first_problem = place(object.line) + ": " + problem;
  }
  first.are_all = first.are_all || (ends_there && ahead_.size() == count);
  if (!ahead_.empty() && ahead_.front().share_read) share_read_ = 0;
  if (!columns().empty()) return;
  if (first_problem.empty()) refuse("{} has {}", name(), ahead_.empty() ? "no rows" : "only empty objects");
  refuse("{}{}", first_problem, unit() == "line" ? ". JSON Lines has one whole object on each line" : "");
}

// Some files have names of their own in each line, which would make every row as wide as all of them.
void ObjectRows::take_new_columns() {
  constexpr std::size_t kMostLateMembers = 1000;
  most_columns_ = columns().size() + kMostLateMembers;
}

bool ObjectRows::ready() {
  for (std::size_t distance = 0; distance < kSampleLines; ++distance) {
    if (distance == ahead_.size() && !has_arrived()) return false;
    if ((distance == ahead_.size() && !read_ahead()) || !is_blank(ahead_[distance].text)) break;
  }
  return true;
}

std::optional<Row> ObjectRows::next() {
  for (std::int64_t empty_rows = 0; !ahead_.empty() || read_ahead(); ++empty_rows) {
    Object object = std::move(ahead_.front());
    ahead_.pop_front();
    share_read_ = object.share_read;
    if (object.problem.empty() && is_blank(object.text)) continue;
    inner_empty_rows_ += empty_rows;
    Row row{.line = object.line, .problem = std::move(object.problem)};
    if (!row.problem.empty()) return row;
    try {
      using New = JsonColumns::NewMembers;
      row.json =
          columns_.values_of(object.text, columns().size() < most_columns_ ? New::add : New::leave_out);
      std::ranges::transform(row.json, std::back_inserter(row.cells), cell_of);
    } catch (const InputError& error) {
      row.problem = error.what();
    }
    return row;
  }
  return std::nullopt;
}

std::vector<std::string> ObjectRows::warnings() const {
  if (inner_empty_rows_ == 0 || !answers_rows_) return {};
  return {warning_of_empty_rows(inner_empty_rows_)};
}

std::vector<std::string> ObjectRows::warnings_of_lost_columns() const {
  if (columns_.left_out().empty()) return {};
  return {
      fmt::format("{}: members that its first rows lack were left out: \"{:.60}\". Name all that you want in "
                  "`kept_columns`",
                  name(), fmt::join(columns_.left_out(), "\", \""))};
}

}  // namespace levin::formats
