#include "tasks/distillation/input_files.hpp"

#include <algorithm>

namespace levin::tasks {

void read_all(TextRows& rows, Reading& reading, const std::function<void(Text, const formats::Row&)>& add) {
  while (const std::optional<formats::Row> row = rows.next()) add(rows.text_of(*row), *row);
  std::ranges::copy(rows.notes(), std::back_inserter(reading.notes));
  std::ranges::copy(rows.warnings(), std::back_inserter(reading.warnings));
}

std::vector<std::string> pair_columns_in(const Source& source) {
  const TableFormat format{
      .header = source.format.header, .encoding = source.format.encoding, .sheet = source.format.sheet};
  const formats::TableReader table(source.path,
                                   table_options(format, {}, RowUse::unlabelled, form_to_answer(format)));
  const auto first = first_column(table, {"query", "question", "anchor", "premise", "sentence1"});
  const auto second = first_column(table, {"passage", "document", "context", "answer", "positive",
                                           "hypothesis", "sentence2", "sentence", "text"});
  if (!first || !second) return {};
  return {table.columns()[*first], table.columns()[*second]};
}

}  // namespace levin::tasks
