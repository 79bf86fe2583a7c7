#include "tasks/multi_label/distillation.hpp"

#include "tasks/distillation/sequence_task.hpp"
#include "tasks/multi_label/label_table.hpp"

namespace levin::tasks {
namespace {

class MultiLabelDistillation final : public SequenceDistillation {
 public:
  using SequenceDistillation::SequenceDistillation;

 private:
  // A blank cell may stand for no labels, or for a row that nobody has labelled. Where most rows are so, and
  // the teacher's own table is unlikely to have been, it is taken for the second.
  void read_labels(const Source& source, Reading& reading, const LabelSink& add) override {
    std::vector<MultiLabelRow> rows = read_label_table(source, reading);
    const auto is_blank = [](const MultiLabelRow& row) { return row.labels.empty(); };
    if (2 * std::ranges::count_if(rows, is_blank) > std::ssize(rows)) std::erase_if(rows, is_blank);
    for (MultiLabelRow& row : rows) add(row.text, {std::move(row.labels)});
  }
};

}  // namespace

std::unique_ptr<DistillationTask> distill_multi_label(const LoadedModel& teacher) {
  return std::make_unique<MultiLabelDistillation>(teacher);
}

}  // namespace levin::tasks
