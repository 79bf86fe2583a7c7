#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/outputs.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

// A pipe or a device has the name that the system gave it.
bool may_be_table(const std::filesystem::path& output) {
  std::error_code absent;
  return has_extension(output, ".csv") || has_extension(output, ".xlsx") ||
         has_extension(output, ".parquet") || output.native().starts_with("/dev/") ||
         std::filesystem::is_other(output, absent);
}

int run(Flags& flags) {
  std::filesystem::path input;
  std::filesystem::path output;
  tasks::TableFormat format;
  InferenceFlags inference(flags);
  flags.add("--input", input, "a table; or a .txt file, or -, with one text a line")
      .required()
      .placeholder("FILE");
  flags.add("--output", output, "write the rows with their predictions to a .csv, .xlsx or .parquet file")
      .placeholder("FILE")
      .writes()
      .shown_default("JSON lines on standard output");
  inference.add_call_flags({"--top", "--keep-column", "--job", "--allow-no-answer"});
  inference.add_label_name_flags();
  flags["--top"].shown_default("all; in a file 1");
  add_table_flags(flags, format);
  add_encoding_flag(flags, format.encoding);
  inference.parse();
  if (!output.empty() && !may_be_table(output)) {
    throw InputError(
        "--output must end in .csv, .xlsx or .parquet; for JSON lines, redirect standard output instead");
  }

  const tasks::CallOptions& call = inference.call();
  const bool needs_head = call.job.empty() && call.labels.empty();
  const tasks::LoadedModel model =
      inference.load(needs_head ? models::ModelUse::prediction : models::ModelUse::encoder);
  const tasks::Pipeline& pipeline = model.pipeline_for(call);
  announce(pipeline.info());
  if (output.empty()) {
    const auto print = [](std::string_view lines) {
      print_out("{}", lines);
      flush_output();
    };
    pipeline.predict(input, print, format, call);
  } else {
    pipeline.write_predictions(input, output, format, call);
    print_err("The predictions are in {}\n", output.string());
    if (flags.json()) print_json(JsonValue::object({{"output", output}, {"compiled", programs_compiled()}}));
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict", "give a fine-tuned model's answer for each row of a table",
          "levin predict --model runs/reviews --input new.csv --output labelled.csv\n"
          "levin predict --model runs/reviews --input new.csv --top 3 --keep-column id\n"
          "levin predict --model intfloat/e5-small-v2 --input new.csv --labels billing delivery",
          run};
}

}  // namespace levin::cli
