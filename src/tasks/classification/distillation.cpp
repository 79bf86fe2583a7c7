#include "tasks/classification/distillation.hpp"

#include "tasks/classification/scope_fitting.hpp"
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
  void read_labels(const Source& source, Reading& reading, const LabelSink& add) override {
    const bool is_amount = source.trained.labels.size() == 1;
    for (const LabelledText& row : read_class_table(source, is_amount, reading))
      add(row.text, is_amount ? Label{.amount = row.target} : Label{.ids = {static_cast<int>(row.target)}});
    std::ranges::move(reading.none_texts, std::back_inserter(none_));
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
