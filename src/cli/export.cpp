#include "levin/tasks/export.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/command.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  std::string name;
  std::filesystem::path output;
  tasks::ExportOptions options{.on_warning = warn};
  flags.add("--model", name, "a model's folder, a run's folder, or NAME[@REVISION] on the Hugging Face hub")
      .required()
      .placeholder("M");
  flags.add("--output", output, "a folder for model.onnx, the tokenizer's files and config.json")
      .required()
      .placeholder("DIR")
      .writes({"model.onnx*", "*.json", "vocab.txt"});
  flags.add_choice("--precision", options.int8, {{"32", false}, {"int8", true}},
                   "of the weights; int8 is smaller and faster, and changes the answers a little");
  flags.add("--job", options.job, "export the vectors of a model that was made for another job")
      .choices({"embedding"})
      .shown_default("what it was made for");
  flags.parse();

  const auto use = options.job.empty() ? models::ModelUse::encoder : models::ModelUse::embedding;
  const auto model = models::SavedModel::map(models::find_model(name, download_with_progress(), use));
  const tasks::ExportedModel exported = tasks::export_model(model, output, options);
  if (flags.json()) {
    print_json(JsonValue::object({{"output", output},
                                  {"task", exported.task},
                                  {"precision", options.int8 ? "int8" : "32"},
                                  {"inputs", exported.inputs},
                                  {"outputs", exported.outputs},
                                  {"files", exported.files}}));
  } else {
    print_out("Wrote {} for {}: {} -> {}\n", exported.files.front().string(), exported.task,
              fmt::to_string(fmt::join(exported.inputs, ", ")),
              fmt::to_string(fmt::join(exported.outputs, ", ")));
  }
  return 0;
}

}  // namespace

Command export_command() {
  return {"export", "write a model as ONNX, for other runtimes",
          "levin export --model runs/tickets --output tickets-onnx\n"
          "levin export --model sentence-transformers/all-MiniLM-L6-v2 --output minilm-onnx --precision int8",
          run};
}

}  // namespace levin::cli
