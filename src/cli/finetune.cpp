#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/training_flags.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

void add_check_flags(Flags& flags, bert::FinetuneOptions& options) {
  flags.section("Checks on the model");
  flags.add("--vocab", options.vocabulary, "refuse a model with another vocabulary")
      .placeholder("FILE")
      .alias("--vocab_file");
  flags.add("--cased", options.cased, "refuse an uncased one").inverted_alias("--do_lower_case");
  flags.add("--model-size", options.model_size, "refuse one of another size")
      .placeholder("S")
      .alias("--model_size");
}

void add_data_flags(Flags& flags, bert::FinetuneOptions& options) {
  flags
      .add("--model", options.model,
           "a model's folder, a run's folder, or a name on the hub (default: all-MiniLM-L6-v2)")
      .placeholder("M")
      .alias("--saved_model_input");
  flags.add("--train", options.train, "a CSV, TSV or JSON Lines file of texts and labels")
      .placeholder("FILE");
  flags.add("--validation", options.validation, "another, to validate on").placeholder("FILE");
  add_glue_flags(flags, options.glue);
  flags.add("--submission", options.submission, "predict the task's test sets, unless this is false")
      .alias("--do_evaluation");
}

// Declares the flags that the help lists last, and parses.
void read_flags(Flags& flags, const TrainingFlags& training, bert::FinetuneOptions& options) {
  bool no_header = false;
  add_table_flags(flags, options.format, no_header);
  flags.add("--label-column", options.format.label_column, "by name or number").placeholder("C");
  flags.add("--regression", options.regression, "the labels are amounts, not classes");
  flags.add("--validation-fraction", options.validation_fraction,
            "the part held out if there is no --validation (default: 0.1)");
  flags.add("--skip-bad-rows", options.format.skip_bad_rows,
            "skip and count rows that are malformed or lack a label");
  add_encoding_flag(flags, options.format.encoding);
  add_check_flags(flags, options);
  flags.parse();

  options.rates = training.rates();
  options.format.header = !no_header;
  options.glue.skip_bad_rows = options.format.skip_bad_rows;
  if (flags.spelled("--saved_model_input")) {
    if (options.glue.name.empty() && options.train.empty()) options.glue.name = "mrpc";
  } else if (training.output().empty()) {
    throw InputError("--output is required: the folder for the run");
  }
}

void print_json(const bert::FinetuneResult& result) {
  Json all = to_json(result.run);
  all.add("truncated", result.truncated).add("skipped", result.skipped);
  if (result.run.best) all.add("best_step", result.run.best->step).add("best_by", result.metric);
  if (result.validation) add_classes(all, *result.validation);
  Json search = Json::array();
  for (const auto& [rate, best, kept] : result.search) {
    search.push(
        Json::object({{"lr", rate}, {result.metric, best ? Json(best->value) : Json()}, {"kept", kept}}));
  }
  if (!result.search.empty()) all.add("search", search);
  all.print();
}

void print_text(const bert::FinetuneResult& result, const bert::TrainingOptions& used) {
  if (!result.search.empty()) fmt::print("  {:<10}  {}\n", "rate", result.metric);
  for (const auto& [rate, best, kept] : result.search) {
    fmt::print("  {:<10}  {}{}\n", rate, best ? fmt::format("{:.4f}", best->value) : "diverged",
               kept && result.validation ? "  kept" : "");
  }
  print_result(result.run, used);
  if (!result.validation) return;
  print_classes(*result.validation);
  if (result.model_folder.empty() || !result.run.best) return;
  fmt::print("The model of step {}, the best by {}, is in {}\n", result.run.best->step, result.metric,
             result.model_folder.string());
}

int run(Flags& flags) {
  bert::FinetuneOptions options;
  add_data_flags(flags, options);
  TrainingFlags training(flags, TrainingFlags::Rates::several);
  read_flags(flags, training, options);
  return training.run([&](const bert::TrainingOptions& settled, bool leads) {
    options.training = settled;
    const bert::FinetuneResult result = bert::finetune(options);
    if (result.validation) print_warnings(result.validation->warnings);
    if (leads) flags.json() ? print_json(result) : print_text(result, settled);
    return exit_status(result.run);
  });
}

}  // namespace

Command finetune_command() {
  return {"finetune", "train a classifier on your own table, or on a GLUE task",
          "levin finetune --train reviews.csv --output runs/reviews\n"
          "levin finetune --model google-bert/bert-base-cased --task cola --data glue --lr 2e-5 3e-5 "
          "--output runs/cola",
          run};
}

}  // namespace levin::cli
