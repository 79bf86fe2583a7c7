#include "tasks/inference/answer_table.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/files.hpp"
#include "formats/cells.hpp"
#include "formats/file_list.hpp"
#include "levin/files.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Cells;

fs::path prepared(const fs::path& output, const fs::path& input) {
  expect_no_input_among({output}, input == "-" ? Paths{input} : formats::FileList().add(input),
                        "output file");
  if (output.has_parent_path()) make_folder(output.parent_path());
  return output;
}

}  // namespace

std::vector<std::size_t> columns_named(formats::TableReader& table, const Cells& names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    if (const std::size_t column = table.column_anywhere(name); std::ranges::count(columns, column) == 0)
      columns.push_back(column);
  }
  return columns;
}

// A column whose name the answer needs gets "input_" in front.
Cells names_beside(const Cells& own_names, const formats::TableReader& table,
                   std::span<const std::size_t> columns) {
  std::set<std::string> taken;
  for (const std::string& name : table.columns()) taken.insert(formats::folded(name));
  Cells names;
  for (const std::size_t column : columns) {
    std::string& name = names.emplace_back(table.columns()[column]);
    if (std::ranges::count(own_names, formats::folded(name)) == 0) continue;
    while (taken.contains(formats::folded(name))) name.insert(0, "input_");
  }
  return names;
}

AnswerTable::AnswerTable(const fs::path& input, formats::TableReader& table, const fs::path& output,
                         const Cells& kept, formats::OutputLayout layout)
    : table_(table), keeps_all_(kept.empty()), file_(prepared(output, input)) {
  file_.limit_access({&input, 1});
  std::vector<std::size_t> columns = columns_named(table, kept);
  if (keeps_all_) {
    columns.resize(table.columns().size());
    std::iota(columns.begin(), columns.end(), 0);
  }
  Cells own_names;
  for (const formats::OutputColumn& column : layout.answer) own_names.push_back(column.name);
  const Cells names = names_beside(own_names, table, columns);
  for (std::size_t i = 0; i < columns.size(); ++i)
    layout.kept.push_back({{names[i]}, columns[i], table.columns()[columns[i]]});
  writer_ = formats::open_writer(formats::output_form_of(output), std::move(layout), table, file_);
}

std::vector<std::string> AnswerTable::commit() {
  writer_->finish();
  file_.commit();
  return keeps_all_ ? table_.warnings_of_lost_columns() : std::vector<std::string>();
}

}  // namespace levin::tasks
