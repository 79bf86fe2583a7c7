#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/atomic_file.hpp"
#include "formats/table.hpp"
#include "formats/table_writer.hpp"

/// The columns that go from an input to the output, beside the answers.
namespace levin::tasks {

/// Each once, in the order of the `names`.
std::vector<std::size_t> columns_named(formats::TableReader& table, const formats::Cells& names);

/// What the output calls the `columns`. One whose name the answer needs gets "input_" in front.
formats::Cells names_beside(const formats::Cells& own_names, const formats::TableReader& table,
                            std::span<const std::size_t> columns);

/// A file of the rows of a table with their answers, in the form that its name has. Until `commit`, an
/// earlier file stays as it is.
class AnswerTable {
 public:
  /// `table` reads `input`, and must outlive this. If no columns are `kept`, all are. `layout` has the
  /// answer.
  AnswerTable(const std::filesystem::path& input, formats::TableReader& table,
              const std::filesystem::path& output, const formats::Cells& kept, formats::OutputLayout layout);

  void add(const formats::Row& row, const formats::OutputRow& answer) { writer_->add(row, answer); }

  /// Gives the warnings on cells that were not passed on.
  std::vector<std::string> commit();

 private:
  const formats::TableReader& table_;
  bool keeps_all_;
  AtomicFile file_;
  std::unique_ptr<formats::TableWriter> writer_;
};

}  // namespace levin::tasks
