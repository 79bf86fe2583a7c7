// A table in any layout, encoding and compression. The letters of the heading choose how it is read.

#include "formats/table.hpp"

#include "formats/cells.hpp"
#include "fuzz/target.hpp"
#include "tasks/tables/label_lists.hpp"
#include "tasks/tables/labels.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  const std::string_view heading = take_heading(input);
  const auto has = [&](char letter) { return heading.find(letter) != heading.npos; };
  formats::TableOptions options{.header = !has('n'),
                                .hints = {.familiar = {"text", "label"}},
                                .encoding = has('w') ? "windows-1252" : "auto",
                                .bad_rows = has('s') ? formats::BadRows::skip : formats::BadRows::refuse,
                                .answers_rows = has('x')};
  if (has('x')) options.form = formats::TableForm::automatic_or_text;
  if (has('g')) options.form = formats::TableForm::plain_tabs;
  options.needs_labels = has('l');

  const char* name = has('x') ? "in.txt" : "in.csv";
  if (has('j')) name = "in.json";
  if (has('y')) name = "in.yaml";
  formats::TableReader table(folder.write(name, input), options);
  table.find_column(heading);
  if (has('k')) table.column_anywhere("more");
  while (const auto row = table.next()) {
    require(row->cells.size() == table.columns().size());
    for (std::size_t column = 0; column < row->cells.size(); ++column) {
      table.number(*row, column);
      row->as_json(column);
      tasks::why_not_one_label(row->cells[column]);
      tasks::label_key(row->cells[column]);
    }
    table.ready();
    formats::csv_line(row->cells);
  }
  table.warnings();
  table.warnings_of_lost_columns();
}
