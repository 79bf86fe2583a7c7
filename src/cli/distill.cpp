#include <fmt/core.h>

#include <iostream>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/hardware_flags.hpp"
#include "cli/option_names.hpp"
#include "cli/outputs.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "cli/training_flags.hpp"
#include "levin/callbacks.hpp"
#include "levin/tasks/distillation.hpp"

namespace levin::cli {
namespace {

void read_flags(Flags& flags, tasks::DistillOptions& options) {
  TrainerOptions& trainer = options.trainer;
  flags
      .add("--model", options.model,
           "the teacher: a model's folder, a run's folder, or a name on the Hugging Face hub")
      .required()
      .placeholder("M");
  flags
      .add("--input", options.inputs, "tables or .txt files of texts like those to come; labels are optional")
      .required()
      .placeholder("FILE")
      .member("inputs");
  flags.add("--output", trainer.output, "a folder for the student; the same command again resumes from it")
      .required()
      .placeholder("DIR")
      .writes({std::string("model/") + kModelFiles, "distill.json", "report.html", "targets/shard-*"});
  flags.add("--max-loss", options.max_loss, "the most of the teacher's score to give up; 0.01 is one point");
  flags
      .add("--student", options.student,
           "take this one: static, a number of the teacher's layers, or a model")
      .shown_default("the fastest within --max-loss")
      .placeholder("static|LAYERS|MODEL");
  flags.section("Training");
  flags.add("--epochs", options.epochs, "passes over the texts").shown_default("fewer for a larger student");
  flags.add("--seed", trainer.seed, "for the held-out rows, the made texts and their order")
      .shown_default("0");
  add_stopping_flags(flags, trainer);
  flags.add("--start-over", trainer.start_over,
            "discard the students; the model stays until there is a new one");
  add_table_flags(flags, options.format);
  add_label_flags(flags, options.format);
  add_encoding_flag(flags, options.format.encoding);
  add_hardware_flags(flags, trainer.accelerator, trainer.precision, HardwareUse::training);
  flags.parse();
}

JsonValue to_json(const tasks::Distillation& result) {
  JsonValue all = JsonValue::object({{"status", to_string(result.status)}});
  if (result.status != Status::finished) return all;
  JsonValue models = JsonValue::array();
  for (const tasks::MeasuredModel& model : result.models) {
    models.push(JsonValue::object({{"name", model.name},
                                   {"folder", model.folder},
                                   {"score", model.score},
                                   {"loss", cli::to_json(model.loss)},
                                   {"agreement", model.agreement},
                                   {"texts_per_second", model.texts_per_second},
                                   {"bytes", model.bytes}}));
  }
  return all.add("chosen", result.chosen)
      .add("model_folder", result.model_folder)
      .add("models", std::move(models))
      .add("held_out_rows", result.held_out_rows)
      .add("by_labels", result.by_labels)
      .add("unseen", result.is_unseen)
      .add("summary", with_flags(result.summary));
}

void print_text(const tasks::Distillation& result, const std::filesystem::path& output) {
  if (result.status != Status::finished) return print_out("Stopped. The same command goes on from there.\n");
  const tasks::MeasuredModel& teacher = result.models.back();
  print_out("\n  {:<18}{:>9}{:>9}{:>16}{:>9}\n", "model", teacher.loss.metric, "loss", "texts a second",
            "MB");
  for (const tasks::MeasuredModel& model : result.models) {
    print_out("  {:<18}{:9.3f}{:9.3f}{:16.0f}{:9.1f}{}\n", model.name, model.score, model.loss.value,
              model.texts_per_second, static_cast<double>(model.bytes) / 1e6,
              model.name == result.chosen ? "  chosen" : "");
  }
  print_out("\nThe report is {}\nThe model is in {}\n{}\n", (output / "report.html").string(),
            result.model_folder.string(), with_flags(result.summary));
}

int run(Flags& flags) {
  tasks::DistillOptions options;
  read_flags(flags, options);
  options.trainer.handle_signals = true;
  options.trainer.callbacks = {show_progress(std::cerr), keep_warnings()};
  options.on_message = [](const std::string& line) { std::cerr << line << '\n'; };
  options.on_warning = warn;
  options.progress = &std::cerr;
  options.download = download_with_progress();
  const tasks::Distillation result = tasks::distill(options);
  flags.json() ? print_json(to_json(result)) : print_text(result, options.trainer.output);
  return exit_status({.status = result.status, .signal = result.signal});
}

}  // namespace

Command distill_command() {
  return {"distill", "make a faster model that gives the same answers",
          "levin distill --model runs/tickets --input all-tickets.csv --output runs/tickets-fast\n"
          "levin distill --model runs/tickets --input texts.txt --output runs/static --student static",
          run};
}

}  // namespace levin::cli
