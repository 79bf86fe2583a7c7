#include "tasks/tables/prose_rows.hpp"

#include "tasks/tables/fields.hpp"

namespace levin::tasks {

TextRows rows_of_prose(const std::filesystem::path& table, const TableFormat& format) {
  const auto choose = [&](const formats::TableReader& reader) {
    Columns fields;
    for (std::size_t column = 0; format.text_columns.empty() && column < reader.columns().size(); ++column) {
      if (is_name_of_a_field(reader.columns()[column])) fields.text.push_back(column);
    }
    if (fields.text.size() > 1) return fields;
    return choose_columns(reader, format, {.text_columns = {"text"}}, RowUse::unlabelled);
  };
  return {table, table_options(format, {}, RowUse::unlabelled, form_to_answer(format)), choose};
}

}  // namespace levin::tasks
