#include "cli/task_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "cli/hardware_flags.hpp"
#include "cli/reporting.hpp"

namespace levin::cli {

void add_table_flags(Flags& flags, bert::TableFormat& format, bool& no_header) {
  flags.section("Tables");
  flags.add("--text-column", format.text_columns, "by name or number; two are a pair")
      .max_values(2)
      .placeholder("C");
  flags.add("--no-header", no_header, "the first row is data, and the columns go by number");
}

void add_glue_flags(Flags& flags, bert::GlueTask& task) {
  flags.add("--task", task.name, "a GLUE task: cola, sst2, mrpc, stsb, qqp, mnli, qnli, rte or wnli")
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
  options_.on_message = [](const std::string& line) { fmt::print(stderr, "{}\n", line); };
}

void InferenceFlags::parse() {
  flags_.section("Batches");
  flags_
      .add("--seq-length", options_.sequence_length,
           "the most tokens in a sequence (default: as in fine-tuning; else 128 for a corpus, or all "
           "positions)")
      .at_least(1);
  flags_.add("--batch-size", options_.batch_size, "sequences computed at once").at_least(1);
  add_hardware_flags(flags_, options_.run.accelerator, options_.run.precision);
  flags_.parse();
}

bert::SavedModel InferenceFlags::load() const {
  return bert::SavedModel::load(bert::find_model(model_, download_with_progress()));
}

void print_classes(const bert::Evaluation& evaluation) {
  constexpr std::size_t kMostColumns = 12;  // A wider matrix is left to --json and the report.
  const auto& classes = evaluation.classes;
  if (classes.empty()) return;
  const bool shows_matrix = classes.size() <= kMostColumns;
  std::size_t width = 5;
  for (const bert::ClassFigures& figures : classes)
    width = std::clamp<std::size_t>(figures.name.size(), width, 40);

  fmt::print("\n  {:<{}}  examples  precision  recall     F1", "class", width);
  if (shows_matrix) fmt::print("  predicted as:");
  for (std::size_t id = 0; shows_matrix && id < classes.size(); ++id)
    fmt::print(" {:>8.8}", classes[id].name);
  for (std::size_t id = 0; id < classes.size(); ++id) {
    const auto& [name, examples, precision, recall, f1] = classes[id];
    fmt::print("\n  {:<{}.{}}  {:8}  {:9.3f}  {:6.3f}  {:5.3f}", name, width, width, examples, precision,
               recall, f1);
    if (!shows_matrix) continue;
    fmt::print("{:15}", "");
    for (const std::int64_t count : evaluation.confusion[id]) fmt::print(" {:8}", count);
  }
  fmt::print("\n\n");
}

void add_classes(Json& result, const bert::Evaluation& evaluation) {
  Json classes = Json::array();
  for (const auto& [name, examples, precision, recall, f1] : evaluation.classes) {
    classes.push(Json::object(
        {{"label", name}, {"examples", examples}, {"precision", precision}, {"recall", recall}, {"f1", f1}}));
  }
  if (!evaluation.classes.empty()) result.add("classes", classes).add("confusion", evaluation.confusion);
  result.add("warnings", evaluation.warnings);
}

}  // namespace levin::cli
