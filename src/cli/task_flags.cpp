#include "cli/task_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "cli/hardware_flags.hpp"
#include "cli/option_names.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {

void add_table_flags(Flags& flags, tasks::TableFormat& format, bool& no_header,
                     const std::string& default_column) {
  flags.section("Tables");
  flags
      .add("--text-column", format.text_columns,
           "by name or number; two are a pair, and an embedder may learn from three")
      .shown_default(default_column)
      .max_values(3)
      .placeholder("C");
  flags.add("--no-header", no_header, "the first row is data, and the columns go by number");
}

LabelFlags::LabelFlags(Flags& flags, tasks::TableFormat& format, const std::string& default_column)
    : format_(format) {
  flags
      .add("--label-column", format.label_columns,
           "by name or number; for multi-label also several, of 0 and 1")
      .shown_default(default_column)
      .last_counts()
      .placeholder("C");
  flags.add("--label-separator", format.label_separator, "what joins several labels in a cell")
      .shown_default("the model's, or a comma")
      .placeholder("TEXT");
}

void LabelFlags::apply() const {
  if (format_.label_columns.size() == 1)
    format_.label_column = std::exchange(format_.label_columns, {}).front();
}

void add_glue_flags(Flags& flags, tasks::GlueTask& task, const std::string& help) {
  flags.add("--task", task.name, help + ": cola, sst2, mrpc, stsb, qqp, mnli, qnli, rte or wnli")
      .placeholder("NAME")
      .alias("--task_name");
  flags.add("--data", task.folder, "the folder with its files, or with the folders of several tasks")
      .placeholder("DIR");
}

InferenceFlags::InferenceFlags(Flags& flags) : flags_(flags) {
  flags.add("--model", model_, "a model's folder, a run's folder, or a name on the Hugging Face hub")
      .required()
      .placeholder("M")
      .alias("--saved_model_input");
  options_.on_message = [](const std::string& line) { std::cerr << with_flags(line) + '\n'; };
  options_.progress = &std::cerr;
  options_.on_warning = warn;
}

void InferenceFlags::add_no_answer_flag() {
  flags_.add("--allow-no-answer", options_.allow_no_answer, "a question may get no answer")
      .shown_default("if the model was trained on such questions");
}

void InferenceFlags::parse() {
  flags_.section("Batches");
  flags_
      .add("--seq-length", options_.sequence_length,
           "the most tokens in a sequence (default: as the model states; else 128 for a corpus, or all "
           "positions)")
      .at_least(1);
  flags_
      .add("--batch-size", options_.batch_size,
           "sequences computed at once; fewer if they average over 256 tokens")
      .at_least(1);
  add_hardware_flags(flags_, options_.run.accelerator, options_.run.precision, HardwareUse::inference);
  flags_.parse();
}

models::SavedModel InferenceFlags::load(models::ModelUse use) const {
  return models::SavedModel::map(models::find_model(model_, download_with_progress(), use));
}

tasks::InferenceOptions InferenceFlags::silent_options() const {
  tasks::InferenceOptions options = options_;
  options.on_message = options.on_warning = nullptr;
  options.progress = nullptr;
  return options;
}

void print_classes(const tasks::Evaluation& evaluation, std::size_t most) {
  constexpr std::size_t kMostColumns = 12;  // A wider matrix is left to --json and the report.
  std::vector<tasks::ClassFigures> classes = evaluation.classes;
  if (classes.empty()) return;
  const bool shows_matrix = !evaluation.confusion.empty() && classes.size() <= std::min(kMostColumns, most);
  if (classes.size() > most) {
    std::erase_if(classes, [](const tasks::ClassFigures& figures) { return figures.examples == 0; });
    std::ranges::stable_sort(classes, {}, &tasks::ClassFigures::f1);
    classes.resize(std::min(classes.size(), most));
    print_out("\n  The weakest of {} classes:", evaluation.classes.size());
  }
  std::size_t width = 5;
  for (tasks::ClassFigures& figures : classes) {
    figures.name = printable(figures.name);
    std::ranges::replace_if(
        figures.name, [](char c) { return c == '\n' || c == '\t'; }, ' ');
    width = std::clamp<std::size_t>(figures.name.size(), width, 40);
  }

  print_out("\n  {:<{}}  examples  precision  recall     F1", "class", width);
  if (shows_matrix) print_out("  predicted as:");
  for (std::size_t id = 0; shows_matrix && id < classes.size(); ++id) print_out(" {:>8.8}", classes[id].name);
  for (std::size_t id = 0; id < classes.size(); ++id) {
    const auto& [name, examples, precision, recall, f1] = classes[id];
    print_out("\n  {:<{}.{}}  {:8}  {:9.3f}  {:6.3f}  {:5.3f}", name, width, width, examples, precision,
              recall, f1);
    if (!shows_matrix) continue;
    print_out("{:15}", "");
    for (const std::int64_t count : evaluation.confusion[id]) print_out(" {:8}", count);
  }
  print_out("\n\n");
}

void add_classes(Json& result, const tasks::Evaluation& evaluation) {
  Json classes = Json::array();
  for (const auto& [name, examples, precision, recall, f1] : evaluation.classes) {
    classes.push(Json::object(
        {{"label", name}, {"examples", examples}, {"precision", precision}, {"recall", recall}, {"f1", f1}}));
  }
  if (!evaluation.classes.empty()) result.add("classes", classes).add("confusion", evaluation.confusion);
}

}  // namespace levin::cli
