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

void add_table_flags(Flags& flags, tasks::TableFormat& format) {
  flags.section("Tables");
  flags.add(options_of(format), {"--text-column", "--sheet", "--no-header"});
}

void add_label_flags(Flags& flags, tasks::TableFormat& format) {
  flags.add(options_of(format), {"--label-column", "--label-separator", "--none-label", "--skip-bad-rows"});
  const auto read = [&format](const std::vector<std::string>& names) {
    if (names.size() == 1) {
      format.label_column = names.front();
    } else {
      format.label_columns = names;
    }
  };
  flags["--label-column"].member("label_columns").reader(FlagSpec::Kind::list, read);
}

InferenceFlags::InferenceFlags(Flags& flags, Model model) : flags_(flags) {
  const Flag flag = flags
                        .add("--model", model_,
                             "a model's folder, a run's folder, or NAME[@REVISION] on the Hugging Face hub")
                        .placeholder("M")
                        .alias("--saved_model_input");
  if (model == Model::required) {
    flag.required();
  } else {
    flag.shown_default("the encoder that `levin finetune` would choose");
  }
  options_.on_message = [](const std::string& line) { std::cerr << with_flags(line) + '\n'; };
  options_.progress = &std::cerr;
  options_.on_warning = options_.run.on_warning = warn;
}

void InferenceFlags::add_call_flags(const std::vector<std::string>& names) {
  flags_.add(options_of(call_), names);
}

void InferenceFlags::add_label_name_flags() {
  add_call_flags({"--labels"});
  const auto read = [this](const std::string& file) {
    tasks::ClassNames classes = tasks::read_class_names(file);
    call_.labels = std::move(classes.names);
    call_.descriptions = std::move(classes.descriptions);
  };
  flags_.add_custom("--labels-file", read, "the same from a file, which may give each a description")
      .placeholder("FILE")
      .shown_default("none")
      .excludes("--labels");
  add_call_flags({"--hypothesis-template", "--multi-label"});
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
  options_.run_folder = model_;
}

models::SavedModel InferenceFlags::read(models::ModelUse use) const {
  return models::SavedModel::map(models::find_model(model_, download_with_progress(), use));
}

tasks::LoadedModel InferenceFlags::load(models::ModelUse use,
                                        const tasks::EmbeddingOptions& embedding) const {
  return tasks::LoadedModel(read(use), options_, embedding);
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

void add_classes(JsonValue& result, const tasks::Evaluation& evaluation) {
  JsonValue classes = JsonValue::array();
  for (const auto& [name, examples, precision, recall, f1] : evaluation.classes) {
    classes.push(JsonValue::object(
        {{"label", name}, {"examples", examples}, {"precision", precision}, {"recall", recall}, {"f1", f1}}));
  }
  if (!evaluation.classes.empty()) result.add("classes", classes).add("confusion", evaluation.confusion);
}

JsonValue to_json(const tasks::Estimate& estimate) {
  const auto& [metric, value, low, high] = estimate;
  return JsonValue::object({{"metric", metric}, {"value", value}, {"low", low}, {"high", high}});
}

void add_estimate(JsonValue& result, const tasks::Evaluation& evaluation) {
  if (evaluation.estimate) result.add("estimate", to_json(*evaluation.estimate));
}

}  // namespace levin::cli
