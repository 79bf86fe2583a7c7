#include "levin/tasks/audit.hpp"

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

void print_result(const tasks::Audit& audit, const std::filesystem::path& output) {
  JsonValue suspects = JsonValue::array();
  for (const tasks::Suspect& suspect : audit.suspects) suspects.push(audit.to_json(suspect));
  JsonValue result = JsonValue::object({{"model", audit.model},
                                        {"rows", audit.rows},
                                        {"skipped", audit.skipped},
                                        {"suspects", std::move(suspects)},
                                        {"value_labels", audit.value_labels}});
  if (!output.empty()) result.add("output", output);
  print_json(std::move(result));
}

int run(Flags& flags) {
  tasks::AuditOptions options;
  std::filesystem::path output;
  flags.add("--input", options.input, "a labelled table, as for `levin finetune`")
      .required()
      .placeholder("FILE");
  flags.add("--output", output, "write the suspects to a .csv or .html file")
      .shown_default("JSON lines on standard output")
      .placeholder("FILE")
      .writes();
  flags.add("--validation", options.validation, "also find the rows whose texts this file has")
      .shown_default("none")
      .placeholder("FILE");
  flags.add("--task", options.task, "whether a row has one label or several")
      .shown_default("the one that can read the table")
      .choices({"classification", "multi-label"});
  InferenceFlags inference(flags, InferenceFlags::Model::encoder_to_choose);
  add_table_flags(flags, options.format);
  add_label_flags(flags, options.format);
  add_encoding_flag(flags, options.format.encoding);
  inference.parse();
  if (!output.empty()) tasks::Audit::expect_writable(output);

  options.model = inference.model();
  options.download = download_with_progress();
  options.inference = inference.options();
  const tasks::Audit audit = tasks::audit(options);
  if (!output.empty()) audit.write(output);
  if (output.empty() && !flags.json()) {
    for (const tasks::Suspect& suspect : audit.suspects) print_out("{}\n", audit.to_json(suspect).text());
    flush_output();
  }
  warn_of_all(audit.warnings);
  print_err("{}\n", audit.summary);
  if (!output.empty()) print_err("The suspects are in {}\n", output.string());
  if (flags.json()) print_result(audit, output);
  return 0;
}

}  // namespace

Command audit_command() {
  return {"audit", "find wrong labels, duplicates and outliers in a labelled table",
          "levin audit --input tickets.csv --output suspects.html\n"
          "levin audit --input train.csv --validation test.csv | head",
          run};
}

}  // namespace levin::cli
