#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

// The model computes in 32 bits, and more digits would only be noise.
Json json_of(const bert::Answer& answer, const std::vector<std::string>& labels) {
  if (answer.scores.empty()) return Json::object({{"value", static_cast<float>(answer.value)}});
  Json scores = Json::object();
  for (std::size_t id = 0; id < labels.size(); ++id)
    scores.add(labels[id], static_cast<float>(answer.scores[id]));
  return Json::object({{"label", labels[answer.label]}, {"scores", scores}});
}

int run(Flags& flags) {
  std::filesystem::path input;
  std::filesystem::path output;
  bert::TableFormat format;
  bool no_header = false;
  InferenceFlags inference(flags);
  flags.add("--input", input, "a CSV, TSV or JSON Lines file; or a .txt file, or -, with one text a line")
      .required()
      .placeholder("FILE");
  flags.add("--output", output, "write the rows here with their predictions, instead of printing JSON lines")
      .placeholder("FILE.csv");
  add_table_flags(flags, format, no_header);
  add_encoding_flag(flags, format.encoding);
  inference.parse();
  format.header = !no_header;
  if (!output.empty() && output.extension() != ".csv" && output.extension() != ".CSV") {
    throw InputError("--output must end in .csv; for JSON lines, redirect standard output instead");
  }

  const bert::Classifier classifier(inference.load(), inference.options());
  announce(classifier.info());
  if (output.empty()) {
    const auto print = [&](std::span<const bert::Answer> answers) {
      for (const bert::Answer& answer : answers) json_of(answer, classifier.head().labels).print();
      flush_output();
    };
    bert::predict(classifier, input, print, format);
  } else {
    bert::write_predictions(classifier, input, output, format);
    fmt::print(stderr, "The predictions are in {}\n", output.string());
    if (flags.json()) Json::object({{"output", output}}).print();
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict", "give a fine-tuned model's answer for each row of a table",
          "levin predict --model runs/reviews --input new.csv --output labelled.csv", run};
}

}  // namespace levin::cli
