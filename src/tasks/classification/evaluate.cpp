#include "tasks/classification/evaluate.hpp"

#include "core/fail.hpp"
#include "tasks/classification/class_table.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/heads/metrics.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/seen_rows.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxMatrixClasses = 100;

/// Compares a classifier's answers with their targets, as they come.
class Scorer {
 public:
  explicit Scorer(const Classifier& classifier, std::vector<Outcome>* outcomes = nullptr,
                  CallOptions call = {})
      : classifier_(classifier),
        outcomes_(outcomes),
        call_(std::move(call)),
        labels_(classifier.head().labels),
        confusion_(static_cast<int>(labels_.names().size())) {}

  Scorer& add_texts(std::span<const LabelledText> texts) {
    answer_each(classifier_, texts, std::mem_fn(&LabelledText::text),
                [&](const LabelledText& row, const Answer& answer) { add(row.target, answer); });
    return *this;
  }

  Scorer& add_answers(std::span<const LabelledText> texts, std::span<const Answer> answers) {
    for (std::size_t i = 0; i < texts.size(); ++i) add(texts[i].target, answers[i]);
    return *this;
  }

  /// `scorer_of` may hand a row to another scorer, which then counts it.
  Scorer& add_rows(TextRows rows, const std::function<Scorer&(const LabelledText&)>& scorer_of = {},
                   const std::string& none_label = {}) {
    bool has_rows = false;
    rows.allow_class_ids();
    rows.allow_none(none_label);
    if (none_label.empty() && (call_.abstain || call_.threshold)) rows.suggest_none();
    const ItemSource<LabelledText> source{.next = [&] { return rows.next_labelled(labels_); },
                                          .text_of = std::mem_fn(&LabelledText::text),
                                          .share_done = [&] { return rows.table().share_read(); }};
    const auto answer = [&](std::span<const Text> texts) { return classifier_(texts, call_); };
    answer_rows(model_call(classifier_, answer), rows, source,
                [&](const std::vector<LabelledText>& batch, const std::vector<Answer>& answers) {
                  has_rows = has_rows || !batch.empty();
                  for (std::size_t i = 0; i < batch.size(); ++i)
                    (scorer_of ? scorer_of(batch[i]) : *this).add(batch[i].target, answers[i]);
                });
    if (!has_rows) refuse("{} has no rows to evaluate", rows.table().name());
    result_.skipped += rows.table().skipped_rows();
    return *this;
  }

  std::int64_t examples() const { return result_.examples; }
  std::int64_t none_rows() const { return none_rows_; }
  std::int64_t skipped() const { return result_.skipped; }

  Evaluation finish() {
    if (result_.examples == 0 && none_rows_ > 0) {
      add_shares();
      return result_;
    }
    if (result_.examples == 0) refuse("there are no rows to evaluate");
    result_.metrics = classifier_.is_regression() ? correlation_.compute() : confusion_.compute();
    result_.metrics["loss"] = loss_ / static_cast<double>(result_.examples);
    if (classifier_.is_regression()) {
      result_.estimate = spearman_estimate(correlation_.truths(), correlation_.predictions());
      return result_;
    }

    result_.estimate = accuracy_estimate(static_cast<double>(right_) / static_cast<double>(result_.examples),
                                         result_.examples);
    add_shares();
    result_.classes = confusion_.figures();
    for (std::size_t id = 0; id < result_.classes.size(); ++id)
      result_.classes[id].name = labels_.names()[id];
    if (result_.classes.size() <= kMaxMatrixClasses) result_.confusion = confusion_.matrix();
    if (!varies_ && result_.examples > 1) {
      result_.warnings.push_back(
          fmt::format("the model always gives the same label, \"{}\", on these {} rows",
                      labels_.names()[first_label_], result_.examples));
    }
    return result_;
  }

 private:
  void add_shares() {
    if (!call_.abstain && !call_.threshold) return;
    const auto share = [](std::int64_t part, std::int64_t all) {
      return static_cast<double>(part) / static_cast<double>(all);
    };
    if (none_rows_ > 0) result_.metrics["caught"] = share(caught_, none_rows_);
    if (result_.examples > 0) result_.metrics["lost"] = share(lost_, result_.examples);
  }

  void add(double target, const Answer& answer) {
    if (target == kNoClass && !classifier_.is_regression()) {
      ++none_rows_;
      caught_ += answer.abstains ? 1 : 0;
      return;
    }
    lost_ += answer.abstains ? 1 : 0;
    if (result_.examples++ == 0) first_label_ = answer.label;
    varies_ = varies_ || answer.label != first_label_;
    result_.truncated += answer.truncated ? 1 : 0;
    if (classifier_.is_regression()) {
      correlation_.add(static_cast<float>(target), static_cast<float>(answer.value));
      loss_ += (answer.value - target) * (answer.value - target);
      if (outcomes_ != nullptr) outcomes_->push_back({answer.value});
    } else {
      const auto truth = static_cast<int>(target);
      confusion_.add(truth, answer.label);
      right_ += truth == answer.label ? 1 : 0;
      loss_ -= log_of_score(answer.scores[truth]);
      if (outcomes_ != nullptr)
        outcomes_->push_back({static_cast<double>(answer.label), answer.scores[answer.label]});
    }
  }

  const Classifier& classifier_;
  std::vector<Outcome>* outcomes_;
  CallOptions call_;
  Labels labels_;
  Confusion confusion_;
  Correlation correlation_;
  Evaluation result_;
  double loss_ = 0;
  std::int64_t right_ = 0;
  std::int64_t none_rows_ = 0;
  std::int64_t caught_ = 0;
  std::int64_t lost_ = 0;
  int first_label_ = 0;
  bool varies_ = false;
};

}  // namespace

Evaluation evaluate_texts(const Classifier& classifier, std::span<const LabelledText> texts,
                          std::vector<Outcome>* outcomes) {
  return Scorer(classifier, outcomes).add_texts(texts).finish();
}

Evaluation evaluate_answers(const Classifier& classifier, std::span<const LabelledText> texts,
                            std::span<const Answer> answers, std::vector<Outcome>& outcomes) {
  return Scorer(classifier, &outcomes).add_answers(texts, answers).finish();
}

Evaluation evaluate_tables(const Classifier& classifier, std::span<const fs::path> tables,
                           const TableFormat& format, const CallOptions& call) {
  const std::string none_label = none_label_of(format, classifier.head());
  CallOptions choices{.abstain = call.abstain, .threshold = call.threshold};
  if (!none_label.empty() && !call.threshold) choices.abstain = true;
  // A table is read once, and only its end shows whether it had any row that the model has not seen.
  const SeenRows seen = SeenRows::of_model_in(classifier.options().run_folder);
  Scorer of_new(classifier, nullptr, choices);
  Scorer of_seen(classifier, nullptr, choices);
  const auto scorer_of = [&](const LabelledText& row) -> Scorer& {
    return seen.contains(input_of(row)) ? of_seen : of_new;
  };
  expect_trained_columns(format, classifier.head());
  for (const fs::path& table : tables_to_score(tables, !classifier.is_regression(), classifier.options()))
    of_new.add_rows({table, format, classifier.head(), RowUse::labelled}, scorer_of, none_label);
  const bool has_others = of_new.examples() + of_new.none_rows() > 0;
  Evaluation evaluation = (has_others ? of_new : of_seen).finish();
  evaluation.skipped = of_new.skipped();
  count_seen(evaluation, of_seen.examples() + of_seen.none_rows(), has_others);
  if (!format.none_label.empty() && of_new.none_rows() + of_seen.none_rows() == 0)
    evaluation.warnings.push_back(fmt::format("no row has the label \"{:.60}\" (`none_label`)", none_label));
  return evaluation;
}

Evaluation evaluate(const Classifier& classifier, const GlueTask& task) {
  const Glue glue(task);
  const std::size_t outputs = classifier.head().labels.size();
  if (const std::size_t wanted = glue.head().labels.size(); outputs != wanted) {
    refuse("{} needs a model with {} output{}, and this one has {}", glue.name(), wanted,
           wanted == 1 ? "" : "s", outputs);
  }
  Evaluation evaluation = Scorer(classifier).add_rows(glue.labelled(glue.development_file())).finish();
  if (glue.has_mismatched())
    add_mismatched(evaluation, Scorer(classifier).add_rows(glue.labelled(Glue::kMismatchedFile)).finish());
  return evaluation;
}

void add_mismatched(Evaluation& evaluation, const Evaluation& mismatched) {
  for (const auto& [name, value] : mismatched.metrics) evaluation.metrics["mismatched_" + name] = value;
}

}  // namespace levin::tasks
