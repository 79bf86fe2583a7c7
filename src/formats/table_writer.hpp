#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/atomic_file.hpp"
#include "formats/rows/row_source.hpp"

namespace levin::formats {

class TableReader;

/// A column of the output.
struct OutputColumn {
  /// Values of JSON that stand for a type. A list or an object of these does too.
  static constexpr const char* kText = R"("")";
  static constexpr const char* kInteger = "0";
  static constexpr const char* kNumber = "0.5";
  static constexpr const char* kBoolean = "true";

  std::string name;
  std::string type = kText;
};

/// The columns of an output: those that are passed on from the input, and then the answer's.
struct OutputLayout {
  struct Kept {
    OutputColumn column;
    std::size_t source = 0;
    std::string source_name;
  };

  std::vector<Kept> kept;
  std::vector<OutputColumn> answer;

  /// If above 0, the answer's last column holds vectors of so many values, and has no cells. Only for
  /// Parquet.
  std::int64_t vector_width = 0;
};

/// One row's answer. A cell of any type but text is spelled as in JSON, or is empty.
struct OutputRow {
  Cells cells;
  std::span<const float> vector;
};

/// Writes the rows of a table with their answers, in one form. A text stays a text, whatever it starts with.
class TableWriter {
 public:
  virtual ~TableWriter() = default;
  virtual void add(const Row& input, const OutputRow& answer) = 0;

  /// Completes the bytes. The file is then still to be committed.
  virtual void finish() {}
};

enum class OutputForm : std::uint8_t { csv, workbook, parquet };

/// By the extension. Any other name means CSV.
OutputForm output_form_of(const std::filesystem::path& output);

/// `table` is the input, before its first row. It and the file must outlive the writer.
std::unique_ptr<TableWriter> open_writer(OutputForm form, OutputLayout layout, const TableReader& table,
                                         AtomicFile& file);

}  // namespace levin::formats
