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

void expect_one_source(const Flags& flags, const std::vector<std::string>& texts) {
  if (texts.empty() && !flags.given("--input") && flags.given("--labels"))
    throw InputError(
        "give --input, or put the texts before --labels, which takes all the words that follow it");
  if (texts.empty() != flags.given("--input")) throw InputError("give either --input, or texts to answer");
  for (const char* flag : {"--output", "--keep-column", "--text-column", "--sheet", "--no-header"}) {
    if (!texts.empty() && flags.given(flag))
      throw InputError(fmt::format("{} is for a table (--input)", flag));
  }
  // Whoever forgets --input would get an answer to the file's name.
  for (const std::filesystem::path file : texts) {
    if (std::error_code absent; file.has_extension() && std::filesystem::is_regular_file(file, absent))
      throw InputError(fmt::format("{0} is a file; for its rows, give --input {0}", file.string()));
  }
}

std::vector<tasks::Text> rows_of(const std::vector<std::string>& texts, const tasks::Pipeline& pipeline) {
  const bool are_pairs = !pipeline.takes_single_texts();
  if (are_pairs && texts.size() % 2 != 0)
    throw InputError("the model takes pairs, so give two texts for each");
  std::vector<tasks::Text> rows;
  for (std::size_t i = 0; i < texts.size(); i += are_pairs ? 2 : 1)
    rows.push_back({texts[i], are_pairs ? std::optional(texts[i + 1]) : std::nullopt});
  return rows;
}

int run(Flags& flags) {
  std::filesystem::path input;
  std::filesystem::path output;
  tasks::TableFormat format;
  std::vector<std::string> texts;
  flags.add("TEXT", texts, "texts to answer, in the place of --input; for a model of pairs, two for each");
  InferenceFlags inference(flags);
  flags.add("--input", input, "a table; or a .txt file, or -, with one text a line").placeholder("FILE");
  flags.add("--output", output, "write the rows with their predictions to a .csv, .xlsx or .parquet file")
      .placeholder("FILE")
      .writes()
      .shown_default("JSON lines on standard output");
  inference.add_call_flags(
      {"--top", "--keep-column", "--job", "--abstain", "--threshold", "--explain", "--allow-no-answer"});
  inference.add_label_name_flags();
  flags["--top"].shown_default("all; in a file 1");
  add_table_flags(flags, format);
  add_encoding_flag(flags, format.encoding);
  inference.parse();
  expect_one_source(flags, texts);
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
    if (texts.empty()) {
      pipeline.predict(input, print, format, call);
    } else {
      pipeline.predict_texts(rows_of(texts, pipeline), print, call);
    }
  } else {
    pipeline.write_predictions(input, output, format, call);
    print_err("The predictions are in {}\n", output.string());
    if (flags.json()) print_json(JsonValue::object({{"output", output}, {"compiled", programs_compiled()}}));
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict", "give a fine-tuned model's answer for each text, or each row of a table",
          "levin predict --model runs/reviews --abstain --explain 'The soup was cold.'\n"
          "levin predict --model runs/reviews --input new.csv --output labelled.csv\n"
          "levin predict --model runs/reviews --input new.csv --top 3 --keep-column id\n"
          "levin predict --model intfloat/e5-small-v2 --input new.csv --labels billing delivery",
          run};
}

}  // namespace levin::cli
