#include "core/atomic_file.hpp"
#include "core/files.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/classification/evaluate.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/hooks.hpp"
#include "tasks/driver/recorded_name.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSubmissionFolder = "submission";

// A new head on `[CLS]` learns at the encoder's rate. Narrow models bear higher rates.
Recipe published_recipe(const models::Config& config) {
  const double wider_rate = config.width <= 512 ? 1e-4 : 2e-5;
  return {.epochs = 3, .batch_size = 32, .learning_rate = is_tiny(config) ? 3e-4 : wider_rate};
}

// The predictions for a test set, in the form that the benchmark's site takes.
void write_submission(const Classifier& classifier, TextRows rows, const fs::path& file) {
  constexpr double kTopSimilarity = 5;  // The site refuses an STS-B score that is off the scale.
  make_folder(file.parent_path());
  AtomicFile output(file);
  output.write("index\tprediction\n");
  std::int64_t index = 0;
  answer_rows(classifier, rows, rows.source(),
              [&](const auto& /*batch*/, const std::vector<Answer>& answers) {
                for (const Answer& answer : answers) {
                  const std::string prediction =
                      classifier.is_regression()
                          ? fmt::format("{:.3f}", std::clamp(answer.value, 0.0, kTopSimilarity))
                          : classifier.head().labels[answer.label];
                  output.write(fmt::format("{}\t{}\n", index++, prediction));
                }
              });
  output.commit();
}

class GlueClassification final : public Classification {
 public:
  explicit GlueClassification(const FinetuneOptions& options)
      : Classification(options), glue_(options.glue) {}

  void read_data(RunSettings& settings) override {
    add_file({"train.tsv"}, settings);
    add_file({glue_.development_file()}, settings);
    if (!glue_.has_mismatched()) return;
    Reading reading;
    mismatched_ = read({Glue::kMismatchedFile}, reading);
    tell_of(reading, settings.options());
  }

  TaskPlan prepare(RunSettings& settings, StartingModel& start) override {
    settings.fix(option_of(&FinetuneOptions::task).flag, glue_.name());
    settings.note("--data", recorded_name(options().glue.folder));
    adapt_head(start, false);
    hold_out(settings, start);
    if (TrainerOptions& trainer = settings.trainer(); !trainer.output.empty()) {
      trainer.record.files.emplace_back(kSubmissionFolder);
      // An earlier model's predictions must not pass for this one's.
      trainer.callbacks.push_back(when_training_starts([this] {
        for (const Glue::TestSet& set : glue_.test_sets()) remove_file(submission_file(set));
      }));
    }
    return {.recipe = published_recipe(start.model.config),
            .monitor = {"val_" + glue_.metric(), Goal::maximize},
            .least_validations = 0,
            .freezes_words = false};
  }

  Assessment assess(const TunedModels& models) const override {
    Assessment assessment = Classification::assess(models);
    const Classifier classifier(models.validated, models.inference);
    if (!mismatched_.empty()) add_mismatched(assessment.validation, evaluate_texts(classifier, mismatched_));
    if (!options().submission || options().training.trainer.output.empty()) return assessment;
    for (const Glue::TestSet& set : glue_.test_sets()) {
      const fs::path file = submission_file(set);
      if (!is_present(file)) write_submission(classifier, glue_.test(set), file);
      say(models.inference,
          {fmt::format("The predictions for {} are in {}", set.file.filename().string(), file.string())});
    }
    return assessment;
  }

 private:
  std::vector<LabelledText> read(const Source& source, Reading& reading) const override {
    reading.head = glue_.head();
    TextRows rows = glue_.labelled(source.path);
    return read_labelled(rows, reading.head.labels, reading);
  }

  fs::path submission_file(const Glue::TestSet& set) const {
    return options().training.trainer.output / kSubmissionFolder / set.submission;
  }

  Glue glue_;
  std::vector<LabelledText> mismatched_;  // MNLI's second development set.
};

}  // namespace

std::unique_ptr<Task> create_glue_task(const FinetuneOptions& options) {
  if (!options.validation.empty() || options.validation_fraction || options.regression ||
      !options.format.text_columns.empty() || !options.format.label_column.empty()) {
    refuse(
        "a GLUE task has its own columns, labels and validation set; the options for those go with `train`");
  }
  return std::make_unique<GlueClassification>(options);
}

}  // namespace levin::tasks
