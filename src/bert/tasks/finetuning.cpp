#include "bert/tasks/finetuning.hpp"

#include <algorithm>

#include "bert/folder_files.hpp"
#include "bert/tasks/evaluate.hpp"
#include "bert/tasks/predict.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/numbers.hpp"
#include "formats/cells.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUsualModel = "sentence-transformers/all-MiniLM-L6-v2";
constexpr const char* kSubmissionFolder = "submission";
constexpr int kUsualLength = 128;
constexpr std::array kTextSettings{"--text-column", "second --text-column"};

class WhenTrainingStarts final : public Callback {
 public:
  explicit WhenTrainingStarts(std::function<void()> action) : action_(std::move(action)) {}
  bool runs_on_every_worker() const override { return false; }
  void on_start(Run& /*run*/) override { action_(); }

 private:
  std::function<void()> action_;
};

void expect_size(const std::string& size, const Config& config) {
  const Config named = Config::of_size(size);
  if (named.layers != config.layers || named.width != config.width) {
    refuse("the model has {} layers of width {}, which is not the size {}", config.layers, config.width,
           size);
  }
}

void add_class_sections(const Evaluation& evaluation, std::vector<ReportSection>& sections) {
  ReportSection figures{.title = "Classes", .header = {"class", "examples", "precision", "recall", "F1"}};
  ReportSection matrix{
      .title = "Confusion matrix",
      .text = "Validation examples, with a row for each true class and a column for each predicted one.",
      .header = {""},
      .shaded = true};
  for (const std::string& warning : evaluation.warnings) figures.text += "Warning: " + warning + ". ";
  for (std::size_t id = 0; id < evaluation.classes.size(); ++id) {
    const auto& [name, examples, precision, recall, f1] = evaluation.classes[id];
    figures.rows.push_back({name, std::to_string(examples), fmt::format("{:.3f}", precision),
                            fmt::format("{:.3f}", recall), fmt::format("{:.3f}", f1)});
    if (evaluation.confusion.empty()) continue;
    matrix.header.push_back(name);
    matrix.rows.push_back({name});
    for (const std::int64_t count : evaluation.confusion[id])
      matrix.rows.back().push_back(std::to_string(count));
  }
  if (!figures.rows.empty()) sections.push_back(std::move(figures));
  if (!matrix.rows.empty()) sections.push_back(std::move(matrix));
}

}  // namespace

std::shared_ptr<Callback> when_training_starts(std::function<void()> action) {
  return std::make_shared<WhenTrainingStarts>(std::move(action));
}

Finetuning::Finetuning(const FinetuneOptions& options) : options_(options) {
  if (options.glue.name.empty() == options.train.empty()) {
    refuse("give either --train with a table, or --task and --data for a GLUE task");
  }
  if (!options.validation.empty() && options.validation_fraction) {
    refuse("give --validation or --validation-fraction, not both");
  }
  if (options.glue.name.empty()) return;
  if (!options.validation.empty() || options.validation_fraction || options.regression ||
      !options.format.text_columns.empty() || !options.format.label_column.empty()) {
    refuse("a GLUE task has its own columns, labels and validation set; the flags for those go with --train");
  }
  glue_.emplace(options.glue);
}

Finetuning::Trained Finetuning::train(const TrainingOptions& training) {
  RunPlan plan(training, "levin finetune", first_settings_);
  const bool is_first = !data_;
  if (is_first) read_data(plan);  // A fault in the data shows before any download.
  record_data(plan);
  SavedModel model = load_start(plan);
  if (data_->train.front().text.second) expect_pairs(model.config.token_types);
  if (!glue_ && options_.validation.empty()) {
    const double fraction = plan.settle("--validation-fraction", options_.validation_fraction, 0.1);
    if (is_first) hold_out(*data_, fraction, model.tokenizer);
  }
  plan.settle_dropout(model.config);
  const Optimizer optimizer = plan.settle_recipe(usual_recipe(model.config));
  const int length = plan.settle_sequence_length(kUsualLength, model.config);

  const TextDataset train(data_->train, model.tokenizer, length, data_->is_regression());
  const TextDataset validation(data_->validation, model.tokenizer, length, data_->is_regression());
  Parameters parameters(plan.trainer().seed);
  const SequenceModel network(parameters.root(), model.config, static_cast<int>(data_->head.labels.size()),
                              data_->scale);
  adapt_head(model);
  if (is_first) {
    plan.say(fmt::format("{} rows to train on, and {} to validate on", train.size(), validation.size()));
    truncated_rows_ = train.truncated() + validation.truncated();
    if (truncated_rows_ > 0) plan.say(truncation_note(truncated_rows_, length));
    plan.load_weights(model, parameters);
    first_settings_ = plan.trainer().record.fixed;
  } else {
    model.load_into(parameters);
  }
  model.weights.clear();
  model.head = data_->head;
  model.head.sequence_length = length;
  const auto unscale = [scale = data_->scale](NamedArrays& weights) { scale.fold_into(weights); };
  plan.save_at_end(model, parameters, unscale);

  TrainerOptions& trainer = plan.trainer();
  trainer.monitor = data_->monitor;
  trainer.restore_best = true;
  if (glue_ && !trainer.output.empty()) {
    trainer.record.files.emplace_back(kSubmissionFolder);
    trainer.callbacks.push_back(when_training_starts([this] {
      for (const Glue::TestSet& set : glue_->test_sets())
        remove_file(submission_file(set));  // An earlier model's.
    }));
  }
  Result result = Trainer(trainer).fit(network, optimizer, train, validation, training.stop);
  model.weights = parameters.get_all();
  unscale(model.weights);
  return {std::move(result), std::move(model)};
}

void Finetuning::read_data(RunPlan& plan) {
  data_ = glue_ ? read_glue(*glue_)
                : read_tables(options_.train, options_.validation, settle_format(plan),
                              plan.settle("--regression", options_.regression, false));
  data_->head.architecture = kSequenceArchitecture;
  data_->head.problem_type = data_->is_regression() ? "regression" : "single_label_classification";
  for (const std::string& note : data_->notes) plan.say(note);
}

TableFormat Finetuning::settle_format(const RunPlan& plan) const {
  const auto earlier = [&](const char* setting) { return plan.earlier<std::string>(setting).value_or(""); };
  TableFormat format = options_.format;
  if (format.label_column.empty()) format.label_column = earlier("--label-column");
  for (const char* setting : kTextSettings) {
    if (options_.format.text_columns.empty() && !earlier(setting).empty())
      format.text_columns.push_back(earlier(setting));
  }
  return format;
}

// The rows themselves are known by the datasets' fingerprints.
void Finetuning::record_data(RunPlan& plan) const {
  plan.fix("--task", glue_ ? glue_->name() : "");
  if (glue_) return plan.note("--data", options_.glue.folder.string());
  const HeadInfo& head = data_->head;
  plan.note("--train", options_.train.string());
  plan.note("--validation", options_.validation.string());
  plan.fix("--regression", data_->is_regression());
  plan.fix("--label-column", formats::folded(head.label_column));
  for (std::size_t i = 0; i < head.text_columns.size(); ++i)
    plan.fix(kTextSettings.at(i), formats::folded(head.text_columns[i]));
}

SavedModel Finetuning::load_start(RunPlan& plan) const {
  const std::string name = options_.model.empty() ? kUsualModel : options_.model;
  SavedModel start = plan.load_start(name);
  expect_agreement(start.tokenizer, "the model " + name, options_.vocabulary, options_.cased);
  if (options_.model_size) expect_size(*options_.model_size, start.config);
  return start;
}

// Narrow models bear higher rates. A small table needs more passes, to give a new head enough steps.
Recipe Finetuning::usual_recipe(const Config& config) const {
  constexpr std::int64_t kBatchSize = 32;
  constexpr std::int64_t kEnoughSteps = 250;
  double rate = 2e-5;
  if (config.width <= 512) rate = 1e-4;
  if (config.width <= 128) rate = 3e-4;
  const std::int64_t epochs = divide_up(kEnoughSteps, divide_up(std::ssize(data_->train), kBatchSize));
  return {.epochs = glue_ ? 3 : std::clamp<std::int64_t>(epochs, 3, 20),
          .batch_size = kBatchSize,
          .learning_rate = rate};
}

// A head that the model already has is trained on only if it is for the same labels.
void Finetuning::adapt_head(SavedModel& start) const {
  if (Classifier::accepts(start) && start.head.labels == data_->head.labels) {
    return data_->scale.inverse().fold_into(start.weights);
  }
  start.weights.erase(kHeadWeight);
  start.weights.erase(kHeadBias);
}

FinetuneResult Finetuning::summarize(const Trained& trained) const {
  return {.run = trained.result,
          .metric = monitor().metric,
          .truncated = truncated_rows_,
          .skipped = data_->skipped_rows};
}

FinetuneResult Finetuning::conclude(const Trained& trained, std::vector<ReportSection> sections) const {
  if (!trained.leads()) return summarize(trained);
  const TrainingOptions& training = options_.training;
  const Classifier classifier(trained.model,
                              {.run = {training.trainer.accelerator, training.trainer.precision},
                               .on_message = training.on_message,
                               .stop = training.stop});
  FinetuneResult result = summarize(trained);
  result.validation = evaluate_texts(classifier, data_->validation);
  if (!data_->mismatched.empty())
    add_mismatched(*result.validation, evaluate_texts(classifier, data_->mismatched));
  for (const auto& [name, value] : result.validation->metrics)
    result.run.metrics.emplace("val_" + name, value);
  if (training.trainer.output.empty()) return result;

  add_class_sections(*result.validation, sections);
  write_report(training.trainer.output, sections);
  if (glue_ && options_.submission) write_submissions(classifier);
  return result;
}

void Finetuning::write_submissions(const Classifier& classifier) const {
  for (const Glue::TestSet& set : glue_->test_sets()) {
    const fs::path file = submission_file(set);
    if (!is_present(file)) write_submission(classifier, glue_->test(set), file);
    if (const auto& say = options_.training.on_message) {
      say(fmt::format("The predictions for {} are in {}", set.file.filename().string(), file.string()));
    }
  }
}

fs::path Finetuning::submission_file(const Glue::TestSet& set) const {
  return options_.training.trainer.output / kSubmissionFolder / set.submission;
}

}  // namespace levin::bert
