#include "tasks/classification/distillation.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/classification/scope_fitting.hpp"
#include "tasks/distillation/input_files.hpp"
#include "tasks/distillation/sequence_task.hpp"

namespace levin::tasks {
namespace {

class ClassifierDistillation final : public SequenceDistillation {
 public:
  using SequenceDistillation::SequenceDistillation;

  // A detector holds distances among one model's features, so a student needs its own.
  void finish(Student& student, const TransferRows& rows) override {
    SequenceDistillation::finish(student, rows);
    if (teacher().saved().in_scope.empty()) return;
    if (belonging_.empty()) {
      belonging_ = those_that_belong(rows.training);
      held_out_ = those_that_belong(rows.held_out);
    }
    if (belonging_.empty()) return;
    models::SavedModel& model = student.model;
    model.in_scope = fit_scope({model, model, quiet_options()}, {model.head, belonging_, held_out_}, none_);
  }

 private:
  void read_labelled(TextRows& rows, std::span<const std::size_t> columns, const Source& source,
                     Reading& reading, const RowSink& add) override {
    if (columns.size() > 1)
      refuse("the model gives one answer for a text, so `label_column` must name one column");
    const Labels classes(source.trained.labels);
    const std::string none_label = none_label_of(source.format, source.trained);
    const Labels none({none_label});
    std::int64_t unknown = 0;
    std::string first_unknown;
    read_all(rows, reading, [&](Text text, const formats::Row& row) {
      const std::string& cell = row.cells[columns.front()];
      if (formats::is_blank(cell)) return add(std::move(text));
      if (!none_label.empty() && none.find(cell)) {
        none_.push_back(text);
      } else if (std::optional<Label> label = label_in(row, columns.front(), rows.table(), classes)) {
        add_label(text, *std::move(label));
      } else if (!is_placeholder(cell) && unknown++ == 0) {
        first_unknown = cell;
      }
      add(std::move(text));
    });
    if (unknown == 0) return;
    reading.warnings.push_back(
        fmt::format(R"({}: labels that the model cannot give, such as "{:.60}", are not used: {})",
                    rows.table().name(), first_unknown, unknown));
  }

  static std::optional<Label> label_in(const formats::Row& row, std::size_t column,
                                       formats::TableReader& table, const Labels& classes) {
    if (classes.names().size() > 1) {
      const std::optional<int> id = classes.find(row.cells[column]);
      return id ? std::optional(Label{.ids = {*id}}) : std::nullopt;
    }
    const std::optional<double> amount = table.number(row, column);
    return amount && std::abs(*amount) <= kLargestTarget ? std::optional(Label{.amount = *amount})
                                                         : std::nullopt;
  }

  // Some of the rows, under the teacher's classes. Those that it plainly rejects are examples of no class, if
  // it had such examples itself. It also rejects one in twenty that belong, but only just.
  std::vector<LabelledText> those_that_belong(std::span<const Text> rows) {
    constexpr double kPlainlyOutside = 0.15;
    constexpr std::size_t kMostRows = 2000;
    constexpr std::size_t kMostBytes = 200'000;
    const auto& classifier = dynamic_cast<const Classifier&>(teacher().own());
    rows = first_of(rows.first(std::min(rows.size(), kMostRows)), kMostBytes);
    const std::vector<Answer> answers = classifier(rows, {.abstain = true});
    std::vector<LabelledText> belonging;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (answers[i].in_scope > kPlainlyOutside) {
        belonging.push_back({rows[i], static_cast<double>(answers[i].label)});
      } else if (!classifier.head().none_label.empty()) {
        none_.push_back(rows[i]);
      }
    }
    return belonging;
  }

  std::vector<LabelledText> belonging_;
  std::vector<LabelledText> held_out_;
  std::vector<Text> none_;
};

}  // namespace

std::unique_ptr<DistillationTask> distill_classifier(const LoadedModel& teacher) {
  return std::make_unique<ClassifierDistillation>(teacher);
}

}  // namespace levin::tasks
