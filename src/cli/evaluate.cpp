#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/example_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/callbacks.hpp"
#include "levin/error.hpp"
#include "levin/tasks/pipeline.hpp"
#include "levin/tasks/pretraining.hpp"

namespace levin::cli {
namespace {

struct Request {
  Corpus input;
  tasks::GlueTask task;
  tasks::TableFormat format;
  std::filesystem::path cache;

  // Such input is refused for a model without a classifier, rather than scored as running text.
  bool is_surely_a_table() const {
    const auto is_table = [](const std::string& path) {
      return path.ends_with(".csv") || path.ends_with(".tsv");
    };
    return !task.name.empty() || format.text_columns.size() > 1 || !format.label_column.empty() ||
           !format.label_columns.empty() ||
           (format.text_columns.empty() && std::ranges::any_of(input.paths, is_table));
  }
};

void print(const Flags& flags, const tasks::Evaluation& evaluation, const RunInfo& info) {
  warn_of_all(evaluation.warnings);
  if (flags.json()) {
    Json result = to_json({.info = info, .metrics = evaluation.metrics});
    result.add("examples", evaluation.examples)
        .add("truncated", evaluation.truncated)
        .add("skipped", evaluation.skipped);
    add_classes(result, evaluation);
    return print_json(result);
  }
  print_out("{}, {} truncated\n", counted(evaluation.examples, "example"), evaluation.truncated);
  for (const auto& [name, value] : evaluation.metrics) print_out("  {:<20} {:.4g}\n", name, value);
  print_classes(evaluation);
}

int on_corpus(const Flags& flags, const Request& request, tasks::ExampleOptions examples,
              const models::SavedModel& model, const tasks::InferenceOptions& options) {
  examples.sequence_length = options.sequence_length > 0
                                 ? options.sequence_length
                                 : std::min(examples.sequence_length, model.config.max_positions);
  const TrainerOptions trainer{.batch_size = options.batch_size,
                               .accelerator = options.run.accelerator,
                               .precision = options.run.precision,
                               .callbacks = {show_progress(std::cerr), keep_warnings()}};
  const Result result = tasks::evaluate_corpus(model, request.input, examples, trainer, request.cache);
  print(flags, {.metrics = result.metrics, .examples = result.examples}, result.info);
  return exit_status(result);
}

int run(Flags& flags) {
  Request request;
  bool no_header = false;
  InferenceFlags inference(flags);
  flags
      .add("--input", request.input.paths,
           "labelled files for a fine-tuned model; text, stores or TFRecords for a pretrained model")
      .placeholder("PATH")
      .alias("--input_files");
  add_glue_flags(flags, request.task, "a GLUE task");
  inference.add_no_answer_flag();
  add_table_flags(flags, request.format, no_header);
  const LabelFlags labels(flags, request.format, "as in fine-tuning, or guessed");
  flags.add("--skip-bad-rows", request.format.skip_bad_rows,
            "skip and count rows that are malformed or lack a label");
  add_corpus_flags(flags, request.input);
  flags.add("--cache-dir", request.cache, "where to keep the token store of a text")
      .shown_default("not kept")
      .placeholder("DIR");
  ExampleFlags examples(flags);
  inference.parse();
  labels.apply();
  if (request.task.name.empty() == request.input.paths.empty()) {
    throw InputError("give either --input, or --task and --data for a GLUE task");
  }
  request.format.header = !no_header;
  request.format.encoding = request.input.encoding;
  request.format.skip_bad_rows = request.format.skip_bad_rows || request.input.skip_bad_lines;
  request.task.skip_bad_rows = request.format.skip_bad_rows;

  const models::SavedModel model = inference.load(models::ModelUse::evaluation);
  if (!tasks::Pipeline::accepts(model) && !request.is_surely_a_table()) {
    if (!request.format.text_columns.empty()) request.input.text_column = request.format.text_columns.front();
    request.input.header = request.format.header;
    request.input.skip_bad_lines = request.format.skip_bad_rows;
    return on_corpus(flags, request, examples.options(), model, inference.options());
  }
  if (!request.task.name.empty()) {
    const tasks::Classifier classifier(model, inference.options());
    announce(classifier.info());
    print(flags, tasks::evaluate(classifier, request.task), classifier.info());
    return 0;
  }
  const auto pipeline = tasks::Pipeline::open(model, inference.options());
  announce(pipeline->info());
  print(flags, pipeline->evaluate(expand_paths(request.input.paths), request.format), pipeline->info());
  return 0;
}

}  // namespace

Command evaluate_command() {
  return {"evaluate", "measure a model on a table, a GLUE task or a corpus",
          "levin evaluate --model runs/reviews --input test.csv\n"
          "levin evaluate --model runs/cola --task cola --data glue",
          run};
}

}  // namespace levin::cli
