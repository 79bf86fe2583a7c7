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

// Declares the flags that the help lists last, and parses.
void read_flags(Flags& flags, const TrainingFlags& training, tasks::FinetuneOptions& options) {
  add_table_flags(flags, options.format);
  add_label_flags(flags, options.format);
  flags.add(options_of(options.format), {"--label-order"});
  add_encoding_flag(flags, options.format.encoding);
  add_check_flags(flags, options);
  flags["--task"].member("glue.name");
  flags["--unlabelled"].alias("--unlabeled");
  flags.lead_with(
      {"--train", "--output", "--text-column", "--label-column", "--task", "--model", "--validation"});
  flags.parse();

  options.rates = training.rates();
  const bool has_table = !options.train.empty() || !options.unlabelled.empty();
  if (!has_table) options.glue.name = std::exchange(options.task, {});
  options.glue.skip_bad_rows = options.format.skip_bad_rows;
  if (flags.spelled("--saved_model_input")) {
    if (options.glue.name.empty() && !has_table) options.glue.name = "mrpc";
  } else if (training.output().empty()) {
    throw InputError("--output is required: the folder for the run");
  }
}

JsonValue to_json(const tasks::Baseline& baseline) {
  if (!baseline.method.empty())
    return JsonValue::object({{"method", baseline.method}, {"metrics", baseline.metrics}});
  if (baseline.label.empty()) return JsonValue::object({{"value", baseline.value}, {"loss", baseline.loss}});
  JsonValue result = JsonValue::object({{"label", baseline.label}, {"accuracy", baseline.accuracy}});
  if (baseline.word_accuracy) result.add("word_accuracy", *baseline.word_accuracy);
  return result;
}

JsonValue to_json(const tasks::FinetuneResult& result) {
  JsonValue all = cli::to_json(result.run);
  all.add("truncated", result.truncated).add("skipped", result.skipped);
  all.add("chosen", JsonValue::object({{"model", result.chosen.model},
                                       {"seq_length", result.chosen.sequence_length},
                                       {"reason", result.chosen.reason}}));
  if (result.run.best) all.add("best_step", result.run.best->step).add("best_by", result.metric);
  if (result.validation) {
    warn_of_all(result.validation->warnings);
    add_estimate(all, *result.validation);
    add_classes(all, *result.validation);
    if (result.baseline) all.add("baseline", to_json(*result.baseline));
    all.add("refit", result.refit.has_value());
    all.add("seen", result.validation->seen).add("held_out", result.validation->held_out);
  }
  JsonValue search = JsonValue::array();
  for (const auto& [rate, best, kept] : result.search) {
    search.push(JsonValue::object(
        {{"lr", rate}, {result.metric, best ? JsonValue(best->value) : JsonValue()}, {"kept", kept}}));
  }
  if (!result.search.empty()) all.add("search", search);
  return all;
}

void print_text(const tasks::FinetuneResult& result, const tasks::TrainingOptions& used) {
  constexpr std::size_t kMostClasses = 12;
  if (!result.search.empty()) print_out("  {:<10}  {}\n", "rate", result.metric);
  for (const auto& [rate, best, kept] : result.search) {
    print_out("  {:<10}  {}{}\n", rate, best ? fmt::format("{:.4f}", best->value) : "diverged",
              kept && result.validation ? "  kept" : "");
  }
  print_result(result.run, used);
  if (!result.validation) {
    if (!result.model_folder.empty())
      print_out("The unfinished model is in {}\n", result.model_folder.string());
    return;
  }
  print_classes(*result.validation, kMostClasses);
  flush_output();
  warn_of_all(result.validation->warnings);
  if (!used.trainer.output.empty())
    print_out("The report is {}\n", (used.trainer.output / "report.html").string());
  if (result.refit && !result.model_folder.empty()) {
    print_out("The model, which then trained on the validation rows too, is in {}\n",
              result.model_folder.string());
  } else if (result.run.best && !result.model_folder.empty()) {
    print_out("The model of step {}, the best by {}, is in {}\n", result.run.best->step, result.metric,
              result.model_folder.string());
  } else if (!result.model_folder.empty()) {
    print_out("The model is in {}\n", result.model_folder.string());
  }
  print_out("{}\n", result.summary);
}

int run(Flags& flags) {
  tasks::FinetuneOptions options;
  flags.add(options_of(options));
  TrainingFlags training(flags, TrainingFlags::Rates::several);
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
  return {"finetune", "train a classifier on your table; or a model for entities, answers or vectors",
          "levin finetune --train reviews.csv --output runs/reviews\n"
          "levin finetune --labels billing delivery --unlabelled tickets.csv --output runs/tickets\n"
          "levin finetune --task tagging --train news.conll --output runs/entities\n"
          "levin finetune --model google-bert/bert-base-cased --task cola --data glue --lr 2e-5 3e-5 "
          "--output runs/cola",
          run};
}

}  // namespace levin::cli
