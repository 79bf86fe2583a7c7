#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "cli/training_flags.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

void add_check_flags(Flags& flags, tasks::FinetuneOptions& options) {
  flags.section("Checks on the model");
  flags.add("--vocab", options.vocabulary, "refuse a model with another vocabulary")
      .placeholder("FILE")
      .alias("--vocab_file");
  flags.add("--cased", options.cased, "refuse an uncased one").inverted_alias("--do_lower_case");
  flags.add("--model-size", options.model_size, "refuse one of another size")
      .placeholder("S")
      .alias("--model_size");
}

void add_data_flags(Flags& flags, tasks::FinetuneOptions& options) {
  flags.add("--model", options.model, "a model's folder, a run's folder, or a name on the hub")
      .shown_default("sentence-transformers/all-MiniLM-L6-v2")
      .placeholder("M")
      .alias("--saved_model_input");
  flags
      .add("--train", options.train,
           "a CSV, TSV or JSON Lines file of texts and labels; or CoNLL, or SQuAD's JSON")
      .placeholder("FILE");
  flags.add("--validation", options.validation, "another, to validate on")
      .shown_default("rows held out of --train")
      .placeholder("FILE");
  add_glue_flags(flags, options.glue,
                 "for --train, classification (the default), regression, multi-label, tagging, "
                 "question-answering or embedding; or a GLUE task");
  flags.add("--submission", options.submission, "predict the task's test sets, unless this is false")
      .shown_default("true")
      .alias("--do_evaluation");
}

// Declares the flags that the help lists last, and parses.
void read_flags(Flags& flags, const TrainingFlags& training, tasks::FinetuneOptions& options) {
  bool no_header = false;
  add_table_flags(flags, options.format, no_header);
  const LabelFlags labels(flags, options.format, "guessed");
  flags.add("--regression", options.regression, "the labels are amounts, not classes");
  flags
      .add("--validation-fraction", options.validation_fraction,
           "the part of --train to validate on, and never to train on")
      .shown_default("0.2 down to 0.02 as the table grows, which a small table then trains on too");
  flags.add("--skip-bad-rows", options.format.skip_bad_rows,
            "skip and count rows that are malformed or lack a label");
  add_encoding_flag(flags, options.format.encoding);
  add_check_flags(flags, options);
  flags.parse();
  labels.apply();

  options.rates = training.rates();
  if (!options.train.empty()) options.task = std::exchange(options.glue.name, {});
  options.format.header = !no_header;
  options.glue.skip_bad_rows = options.format.skip_bad_rows;
  if (flags.spelled("--saved_model_input")) {
    if (options.glue.name.empty() && options.train.empty()) options.glue.name = "mrpc";
  } else if (training.output().empty()) {
    throw InputError("--output is required: the folder for the run");
  }
}

Json to_json(const tasks::Baseline& baseline) {
  if (!baseline.method.empty())
    return Json::object({{"method", baseline.method}, {"metrics", baseline.metrics}});
  if (baseline.label.empty()) return Json::object({{"value", baseline.value}, {"loss", baseline.loss}});
  return Json::object({{"label", baseline.label}, {"accuracy", baseline.accuracy}});
}

Json to_json(const tasks::FinetuneResult& result) {
  Json all = cli::to_json(result.run);
  all.add("truncated", result.truncated).add("skipped", result.skipped);
  if (result.run.best) all.add("best_step", result.run.best->step).add("best_by", result.metric);
  if (result.validation) {
    warn_of_all(result.validation->warnings);
    add_classes(all, *result.validation);
    if (result.baseline) all.add("baseline", to_json(*result.baseline));
    all.add("refit", result.refit.has_value());
  }
  Json search = Json::array();
  for (const auto& [rate, best, kept] : result.search) {
    search.push(
        Json::object({{"lr", rate}, {result.metric, best ? Json(best->value) : Json()}, {"kept", kept}}));
  }
  if (!result.search.empty()) all.add("search", search);
  return all;
}

void print_score(const tasks::Evaluation& validation, const tasks::Baseline& baseline) {
  const std::string rows = counted(validation.examples, "validation row");
  if (validation.classes.empty()) {
    print_out("Mean squared error on {}: {:.4g}. Always guessing the mean gives {:.4g}.\n", rows,
              validation.metrics.at("loss"), baseline.loss);
  } else {
    print_out("Accuracy on {}: {:.1f}%. Always guessing the commonest class gives {:.1f}%.\n", rows,
              100 * validation.metrics.at("accuracy"), 100 * baseline.accuracy);
  }
}

void print_text(const tasks::FinetuneResult& result, const tasks::TrainingOptions& used) {
  constexpr std::size_t kMostClasses = 12;
  if (!result.search.empty()) print_out("  {:<10}  {}\n", "rate", result.metric);
  for (const auto& [rate, best, kept] : result.search) {
    print_out("  {:<10}  {}{}\n", rate, best ? fmt::format("{:.4f}", best->value) : "diverged",
              kept && result.validation ? "  kept" : "");
  }
  print_result(result.run, used);
  if (!result.validation) return;
  print_classes(*result.validation, kMostClasses);
  flush_output();
  warn_of_all(result.validation->warnings);
  if (!used.trainer.output.empty())
    print_out("The report is {}\n", (used.trainer.output / "report.html").string());
  if (result.refit && !result.model_folder.empty()) {
    print_out("The model, trained again with the validation rows too, is in {}\n",
              result.model_folder.string());
  } else if (result.run.best && !result.model_folder.empty()) {
    print_out("The model of step {}, the best by {}, is in {}\n", result.run.best->step, result.metric,
              result.model_folder.string());
  }
  if (result.baseline && result.baseline->method.empty())
    return print_score(*result.validation, *result.baseline);
  print_out("{}\n", result.summary);
}

int run(Flags& flags) {
  tasks::FinetuneOptions options;
  add_data_flags(flags, options);
  TrainingFlags training(
      flags, TrainingFlags::Rates::several,
      {.steps = "by epochs",
       .epochs =
           "for classes 4 under 5000 rows, else 3; 1 to 3 for other tasks; more for a small file or model",
       .batch_size = "32; 16 under 20 rows a class, and for pairs, tagging and questions",
       .rate =
           "1e-4, or by task 5e-5 to 2e-4; 1e-3 up to width 128 and 5e-5 past 512; for GLUE 3e-4 and 2e-5",
       .dropout = "the model's own; 0.2 under 20 rows a class; 0.3 before a table's head",
       .validation_interval = "an epoch, or less in a short run",
       .sequence_length = "128; 256 for tagging, 384 for questions, and an embedder's own"});
  read_flags(flags, training, options);
  return training.run([&](const tasks::TrainingOptions& resolved, bool leads) {
    options.training = resolved;
    const tasks::FinetuneResult result = tasks::finetune(options);
    if (leads) flags.json() ? print_json(to_json(result)) : print_text(result, resolved);
    return exit_status(result.run);
  });
}

}  // namespace

Command finetune_command() {
  return {"finetune",
          "train a model for labels, entities, answers or vectors, on your own file or a GLUE task",
          "levin finetune --train reviews.csv --output runs/reviews\n"
          "levin finetune --task tagging --train news.conll --output runs/entities\n"
          "levin finetune --model google-bert/bert-base-cased --task cola --data glue --lr 2e-5 3e-5 "
          "--output runs/cola",
          run};
}

}  // namespace levin::cli
