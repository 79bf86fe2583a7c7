#include "tasks/multi_label/distillation.hpp"

#include <fmt/core.h>

#include "formats/cells.hpp"
#include "tasks/distillation/input_files.hpp"
#include "tasks/distillation/sequence_task.hpp"
#include "tasks/multi_label/label_table.hpp"

namespace levin::tasks {
namespace {

class MultiLabelDistillation final : public SequenceDistillation {
 public:
  using SequenceDistillation::SequenceDistillation;

 private:
  // Zeros, or an empty list, say that a row has no labels. Blank cells say nothing.
  void read_labelled(TextRows& rows, std::span<const std::size_t> columns, const Source& source,
                     Reading& reading, const RowSink& add) override {
    std::set<std::int64_t> labelled;  // By their lines.
    read_all(rows, reading, [&](Text text, const formats::Row& row) {
      const bool is_blank = std::ranges::all_of(
          columns, [&](std::size_t column) { return formats::is_blank(row.cells[column]); });
      count_label_cell(is_blank);
      if (!is_blank) labelled.insert(row.line);
      add(std::move(text));
    });
    if (labelled.empty()) return;
    Source lenient = source;
    lenient.format.skip_bad_rows = true;
    try {
      Reading of_labels;
      for (MultiLabelRow& row : read_label_table(lenient, of_labels)) {
        if (labelled.contains(row.line)) add_label(row.text, {std::move(row.labels)});
      }
    } catch (const InputError& error) {
      reading.warnings.push_back(fmt::format("the labels are not used: {}", error.what()));
    }
  }
};

}  // namespace

std::unique_ptr<DistillationTask> distill_multi_label(const LoadedModel& teacher) {
  return std::make_unique<MultiLabelDistillation>(teacher);
}

}  // namespace levin::tasks
