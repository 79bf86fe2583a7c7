// Any number of labels for a text.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <map>
#include <set>

#include "core/random.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/row_task.hpp"
#include "tasks/driver/selection.hpp"
#include "tasks/heads/explanation.hpp"
#include "tasks/heads/label_counts.hpp"
#include "tasks/heads/linear_probe.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/grading.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/table_pipeline.hpp"
#include "tasks/multi_label/distillation.hpp"
#include "tasks/multi_label/scoring.hpp"
#include "tasks/multi_label/thresholds.hpp"
#include "tasks/tables/fields.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Cells;
using Rows = std::span<const MultiLabelRow>;

struct MultiLabelModel {
  SequenceModel model;

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor logits = model.forward(step, batch);
    step.track("labels", HeldOutScores(logits.dim(1)), {batch["label"], logits});
    return mean(binary_cross_entropy(logits, batch["label"]));
  }
};

std::unique_ptr<TaskDataset> examples_of(Rows rows, Rows all, const models::SavedModel& start) {
  const auto make = [rows, example_of = SequenceExamples(all, start), head = start.head](std::int64_t index) {
    EncodedText encoded = example_of(rows[index].text);
    std::vector<float> flags(head.labels.size());
    for (const int id : rows[index].labels) flags[id] = 1;
    encoded.example.values["label"] = flags;
    return encoded;
  };
  return std::make_unique<MadeDataset>(std::ssize(rows), make);
}

std::vector<std::int64_t> rows_by_label(Rows rows, std::size_t labels) {
  std::vector<std::int64_t> counts(labels);
  for (const MultiLabelRow& row : rows) {
    for (const int id : row.labels) ++counts[id];
  }
  return counts;
}

// Names that always come together, as in "Food, drink", may be one class.
bool combines_labels(Rows rows) {
  std::map<int, const std::vector<int>*> first_sets;
  for (const MultiLabelRow& row : rows) {
    for (const int id : row.labels) {
      if (*first_sets.try_emplace(id, &row.labels).first->second != row.labels) return true;
    }
  }
  return false;
}

class MultiLabel final : public RowTask<MultiLabelRow> {
 public:
  using RowTask::RowTask;

  bool classifies_single_texts() const override {
    return head().text_columns.size() == 1 || reads_fields(head());
  }

  std::optional<AuditTable> audit_table(std::size_t most_rows) const override {
    return table_to_audit(most_rows, true, [](const MultiLabelRow& row) { return row.labels; });
  }
  KnownFeatures known_features() const override { return known_features_; }

  EncoderChoice choose_encoder(Language language, const EncoderLoader& /*load*/,
                               const TrainingOptions& /*training*/) override {
    return plain_choice(language, kClassifyingEncoder);
  }

  TaskPlan prepare(RunSettings& settings, StartingModel& start) override {
    models::SavedModel& model = start.model;
    const bool keeps_head =
        MultiLabelClassifier::accepts(model) && Labels(model.head.labels).are_same_as(Labels(head().labels));
    pooling_ = start.head_reads_mean ? Pooling::mean : Pooling::cls;
    if (!keeps_head) pooling_ = replace_head(model, true);
    model.head = head();
    model.head.architecture = sequence_architecture(model.config);
    model.head.problem_type = models::kMultiLabelProblem;
    head_scope_ = family_of(model.config).names.classifier;
    head_dropout_ = settings.resolve(decision::kHeadDropout, settings.options().recipe.dropout, 0.1);

    const bool refits = hold_out(settings, start);
    const std::int64_t count = std::ssize(rows(Split::all));
    return {.recipe = {.epochs =
                           epochs_for(count, 32, 100, count < 20000 ? 3 : 2, is_tiny(model.config) ? 10 : 5),
                       .batch_size = 32,
                       .learning_rate = high_learning_rate(model.config)},
            .monitor = {"val_micro_f1", Goal::maximize},
            .new_head = head_scope_,
            .head_rate_factor = 30,
            .has_initial_head = !keeps_head && pooling_ == Pooling::mean,
            .refits = refits,
            .reads_windows = true,
            .frozen_layers = default_frozen_layers(model.config)};
  }

  std::vector<std::int64_t> row_lengths(const models::SavedModel& start) const override {
    return SequenceExamples(rows(Split::all), start).lengths();
  }

  void on_resolved(const models::SavedModel& /*start*/, const TrainingOptions& training) override {
    training_ = training;
  }

  void on_examples(const RunExamples& examples) override { examples_ = examples; }

  std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) override {
    return examples_of(rows(split), rows(Split::all), start);
  }

  Model build(Parameters& parameters, const models::Config& config) const override {
    return {MultiLabelModel{{parameters.root(), config, labels(), {}, pooling_, head_dropout_}}};
  }

  // A linear probe, on as many rows as make a good start.
  NamedArrays initial_head(Split split) override {
    const std::int64_t count = std::ssize(rows(split));
    const auto& [start, train, validation] = examples_.value();
    Selection sample;
    std::vector<Array> flags;
    for (std::int64_t i = 0; i < std::min(count, kProbeRows); ++i) {
      const std::int64_t row = random::shuffled_index(0, i, count);
      const bool is_held = row >= train->size();
      sample.add(is_held ? *validation : *train, is_held ? row - train->size() : row);
      flags.push_back(sample.get(i, {}).values.at("label"));
    }
    const std::vector<Array> features = frozen_features(start, sample, training_);
    for (std::int64_t i = 0; i < sample.size(); ++i)
      known_features_.add(rows(split)[random::shuffled_index(0, i, count)].text, features[i]);
    const LinearHead probe =
        fit_linear_head(features, flags, labels(), training_.trainer.accelerator.threads);
    return {{head_scope_ + ".weight", probe.weight}, {head_scope_ + ".bias", probe.bias}};
  }

  void finish_model(models::SavedModel& model) const override {
    if (pooling_ == Pooling::mean) add_mean_head(model);
  }

  Correction calibrate(const TunedModels& models, bool is_first_worker) override {
    if (!is_first_worker) return {};
    std::vector<ScoredRow> scored;
    answer_each(MultiLabelClassifier(models.validated, models.inference), rows(Split::validation),
                std::mem_fn(&MultiLabelRow::text), [&](const MultiLabelRow& row, const LabelSet& answer) {
                  scored.push_back({answer.scores, row.labels});
                });
    validation_labels_ = cross_validated_labels(scored, labels());
    return [thresholds = thresholds_for(scored, labels())](models::SavedModel& model) {
      model.head.thresholds = thresholds;
    };
  }

  Purpose purpose() const override {
    return {"Multi-label classifier",
            fmt::format("This model reads {}, and gives any number of {}.", text_in(head().text_columns),
                        some_named(head().labels, "label", "labels"))};
  }

  Assessment assess(const TunedModels& models) const override {
    const Rows validation = rows(Split::validation);
    const MultiLabelClassifier classifier(models.validated, models.inference);
    const auto [as_saved, mistakes, calibration] = score_labels(classifier, validation);
    Evaluation evaluation = score_labels(validation, validation_labels_, head().labels);
    evaluation.truncated = as_saved.truncated;
    evaluation.warnings = warn_of_unpredicted(evaluation.classes);
    if (std::ranges::all_of(rows(Split::all),
                            [](const MultiLabelRow& row) { return row.labels.size() == 1; }))
      evaluation.warnings.emplace_back(
          "each row has just one label, which `task = classification` suits better");

    const std::vector<std::int64_t> counts = rows_by_label(rows(Split::train), labels());
    const std::vector commonest{static_cast<int>(std::ranges::max_element(counts) - counts.begin())};
    const Baseline baseline{
        .method = "Always guessing the commonest label",
        .metrics =
            score_labels(validation, std::vector(validation.size(), commonest), head().labels).metrics};
    ReportSection thresholds{.title = "Thresholds",
                             .text = "A label is given from this score on.",
                             .header = {"label", "threshold"}};
    for (int id = 0; id < labels(); ++id)
      thresholds.rows.push_back({head().labels[id], figure(classifier.head().thresholds[id])});
    return conclude(evaluation, baseline,
                    {"Micro F1",
                     "Check the columns of the text (`text_columns`) and the labels (`label_column`), then "
                     "add rows or try "
                     "another encoder (`model`)"},
                    {label_confusions(validation, validation_labels_, head().labels), calibration, mistakes,
                     figures_by_class("Labels", {"label", "training rows", "validation rows"},
                                      evaluation.classes, counts),
                     thresholds});
  }

 private:
  std::vector<MultiLabelRow> read(const Source& source, Reading& reading) const override {
    return read_label_table(source, reading);
  }
  // Pairs that start alike stay together, but rows that only share a subject, or lack one, need not.
  Text key_text(const MultiLabelRow& row) const override {
    return row.text.second && guess() == Guessing::whole_file && reads_fields(head()) ? row.text
                                                                                      : Text{row.text.first};
  }
  int labels() const { return static_cast<int>(head().labels.size()); }

  Pooling pooling_ = Pooling::mean;
  std::string head_scope_;
  double head_dropout_ = 0;
  std::optional<RunExamples> examples_;
  TrainingOptions training_;
  KnownFeatures known_features_;
  std::vector<std::vector<int>> validation_labels_;  // The model's, from `calibrate`.
};

class MultiLabelPipeline final : public PipelineOf<MultiLabelClassifier> {
 public:
  using PipelineOf::PipelineOf;

 private:
  Evaluation score(std::span<const fs::path> tables, const TableFormat& format,
                   const CallOptions& /*call*/) const override {
    expect_trained_columns(format, model().head());
    return evaluate_files(tables, format, model().head(), read_label_table,
                          [&](Rows rows) { return score_labels(model(), rows).evaluation; });
  }

  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const override {
    const Cells& labels = model().head().labels;
    const std::vector<LabelSet> typed = model()(texts, call);
    std::vector<JobAnswer> answers = job_answers(typed, [&](const LabelSet& answer) {
      JsonValue given = JsonValue::array();
      for (const int id : answer.labels) given.push(labels[id]);
      return JsonValue::object(
          {{"labels", given}, {"scores", scores_by_label(answer.scores, labels, call.top)}});
    });
    for (std::size_t i = 0; call.explain && i < texts.size(); ++i)
      answers[i].value.add("words", explain(model(), texts[i], best_of(typed[i].scores, 1).front(), call));
    return answers;
  }

  bool can_explain() const override { return true; }

  std::optional<AnswerLayout> answer_layout(const CallOptions& call) const override {
    if (call.top > 0) refuse("a table gets a score for each label; `top` is for JSON lines");
    const models::HeadInfo& head = model().head();
    std::vector<formats::OutputColumn> columns{{"prediction"}};
    for (const std::string& label : head.labels)
      columns.push_back({"score_" + label, formats::OutputColumn::kNumber});
    const auto cells_of =
        [separator = head.label_separator.empty() ? "," : head.label_separator](const JsonValue& answer) {
          Cells given;
          for (const JsonValue& label : answer.at("labels").items()) given.push_back(label.string());
          Cells cells{fmt::format("{}", fmt::join(given, separator))};
          for (const auto& [label, score] : answer.at("scores").members()) cells.push_back(score.text());
          return cells;
        };
    return AnswerLayout{columns, cells_of};
  }
};

bool fits(const Source& sample) {
  return std::ranges::any_of(std::array{"", ",", ";", "|"}, [&](const char* separator) {
    Source source = sample;
    if (source.format.label_separator.empty()) source.format.label_separator = separator;
    Reading reading;
    return combines_labels(read_label_table(source, reading));
  });
}

Grade grade_of(const MultiLabelRow& row, const LabelSet& answer, const Cells& labels) {
  Grade grade{JsonValue::array(), JsonValue::array()};
  Hits hits{.truths = static_cast<double>(row.labels.size())};
  std::set<std::string> keys;
  for (const int id : row.labels) grade.label.push(labels[id]);
  for (const int id : answer.labels) {
    grade.answer.push(labels[id]);
    keys.insert(label_key(labels[id]));
    hits += {0, 1, std::ranges::binary_search(row.labels, id) ? 1.0 : 0.0};
  }
  grade.key = JsonValue(keys).text();
  grade.hits = hits;
  return grade;
}

void grade(const Pipeline& pipeline, Grading& grading) {
  const auto& classifier = static_cast<const MultiLabelClassifier&>(pipeline.model());
  expect_trained_columns(grading.source.format, classifier.head());
  grading.run("micro_f1", read_label_table, [&](Rows rows) {
    std::vector<Grade> grades;
    const auto add = [&](const MultiLabelRow& row, const LabelSet& answer) {
      grades.push_back(grade_of(row, answer, grading.source.trained.labels));
    };
    warn(classifier.options(), answer_each(classifier, rows, std::mem_fn(&MultiLabelRow::text), add));
    return grades;
  });
}

}  // namespace

JobKind multi_label_job() {
  return {{"multi-label"},
          open_pipeline<MultiLabelPipeline>,
          MultiLabelClassifier::accepts,
          create_task<MultiLabel>,
          fits,
          grade,
          distill_multi_label};
}

}  // namespace levin::tasks
