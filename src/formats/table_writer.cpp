#include "formats/table_writer.hpp"

#include "formats/arrow/module.hpp"
#include "formats/cells.hpp"
#include "formats/table.hpp"
#include "formats/workbook/xlsx_writer.hpp"

namespace levin::formats {
namespace {

class CsvWriter final : public TableWriter {
 public:
  CsvWriter(OutputLayout layout, AtomicFile& file) : layout_(std::move(layout)), file_(file) {
    Cells names;
    for (const OutputLayout::Kept& kept : layout_.kept) names.push_back(kept.column.name);
    for (const OutputColumn& column : layout_.answer) names.push_back(column.name);
    file_.write(csv_line(names));
  }

  void add(const Row& input, const OutputRow& answer) override {
    Cells cells;
    for (const OutputLayout::Kept& kept : layout_.kept) cells.push_back(input.cells[kept.source]);
    cells.insert(cells.end(), answer.cells.begin(), answer.cells.end());
    file_.write(csv_line(cells));
  }

 private:
  OutputLayout layout_;
  AtomicFile& file_;
};

// Empty for no value. Of the cells of CSV, which have no types, only plain integers are taken for numbers.
std::string_view type_of(const Row& row, std::size_t column) {
  const std::string& cell = row.cells[column];
  const bool is_value = row.is_typed(column);
  if (cell.empty()) return {};
  if (!is_value && !row.json.empty()) return OutputColumn::kText;
  if (is_value && (cell == "true" || cell == "false")) return OutputColumn::kBoolean;
  if (is_plain_integer(cell)) return OutputColumn::kInteger;
  const bool has_fraction = is_value && cell.find_first_of(".eE") != std::string::npos && parse_number(cell);
  return has_fraction ? OutputColumn::kNumber : OutputColumn::kText;
}

// Parquet fixes each column's type before the first row. A pass over the table costs little beside a model.
void find_types(const TableReader& table, std::vector<OutputLayout::Kept>& kept) {
  const std::unique_ptr<TableReader> pass = table.read_again();
  if (!pass) return;
  const auto is_numeric = [](std::string_view type) {
    return type == OutputColumn::kInteger || type == OutputColumn::kNumber;
  };
  std::vector<std::string_view> types(kept.size());
  while (const std::optional<Row> row = pass->next()) {
    if (row->batch) return;  // Arrow has the types.
    for (std::size_t i = 0; i < kept.size(); ++i) {
      const std::string_view type = type_of(*row, kept[i].source);
      if (types[i].empty()) types[i] = type;
      if (type.empty() || type == types[i]) continue;
      types[i] = is_numeric(type) && is_numeric(types[i]) ? OutputColumn::kNumber : OutputColumn::kText;
    }
  }
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (!types[i].empty()) kept[i].column.type = types[i];
  }
}

}  // namespace

OutputForm output_form_of(const std::filesystem::path& output) {
  const std::string extension = folded(output.extension().string());
  if (extension == ".xlsx") return OutputForm::workbook;
  return extension == ".parquet" ? OutputForm::parquet : OutputForm::csv;
}

std::unique_ptr<TableWriter> open_writer(OutputForm form, OutputLayout layout, const TableReader& table,
                                         AtomicFile& file) {
  if (form == OutputForm::csv) return std::make_unique<CsvWriter>(std::move(layout), file);
  if (form == OutputForm::workbook) return xlsx_writer(std::move(layout), table, file);
  const ArrowModule& arrow = arrow_module("the output");
  find_types(table, layout.kept);
  return arrow.write(std::move(layout), [&file](std::string_view bytes) { file.write(bytes); });
}

}  // namespace levin::formats
