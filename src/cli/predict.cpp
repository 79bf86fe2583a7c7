#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/error.hpp"
#include "levin/tasks/pipeline.hpp"

namespace levin::cli {
namespace {

// A pipe or a device has the name that the system gave it.
bool may_be_csv(const std::filesystem::path& output) {
  std::error_code absent;
  return output.extension() == ".csv" || output.extension() == ".CSV" ||
         output.native().starts_with("/dev/") || std::filesystem::is_other(output, absent);
}

int run(Flags& flags) {
  std::filesystem::path input;
  std::filesystem::path output;
  tasks::TableFormat format;
  tasks::PredictionLayout layout;
  bool no_header = false;
  InferenceFlags inference(flags);
  flags.add("--input", input, "a CSV, TSV or JSON Lines file; or a .txt file, or -, with one text a line")
      .required()
      .placeholder("FILE");
  flags.add("--output", output, "write the rows here with their predictions")
      .placeholder("FILE.csv")
      .shown_default("JSON lines on standard output");
  flags.add("--top", layout.top, "only so many of the best scores, best first")
      .at_least(1)
      .shown_default("all; in a CSV file 1");
  flags.add("--keep-column", layout.kept_columns, "input columns to pass on unchanged, by name or number")
      .placeholder("C")
      .shown_default("none; in a CSV file all");
  inference.add_no_answer_flag();
  add_table_flags(flags, format, no_header);
  add_encoding_flag(flags, format.encoding);
  inference.parse();
  format.header = !no_header;
  if (!output.empty() && !may_be_csv(output)) {
    throw InputError("--output must end in .csv; for JSON lines, redirect standard output instead");
  }

  const auto pipeline =
      tasks::Pipeline::open(inference.load(models::ModelUse::prediction), inference.options());
  announce(pipeline->info());
  if (output.empty()) {
    const auto print = [](std::string_view lines) {
      print_out("{}", lines);
      flush_output();
    };
    pipeline->predict(input, print, format, layout);
  } else {
    pipeline->write_predictions(input, output, format, layout);
    print_err("The predictions are in {}\n", output.string());
    if (flags.json()) print_json(Json::object({{"output", output}, {"compiled", programs_compiled()}}));
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict", "give a fine-tuned model's answer for each row of a table",
          "levin predict --model runs/reviews --input new.csv --output labelled.csv\n"
          "levin predict --model runs/reviews --input new.csv --top 3 --keep-column id",
          run};
}

}  // namespace levin::cli
