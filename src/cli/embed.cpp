#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  tasks::EmbeddingOptions embedding;
  std::filesystem::path output;
  std::filesystem::path input = "-";
  tasks::TableFormat format;
  InferenceFlags inference(flags);
  flags.add("--input", input, "one text a line, or a table; - is standard input").placeholder("FILE");
  flags.add("--output", output, "a NumPy array of float32, with a row for each text")
      .shown_default("JSON lines on standard output")
      .placeholder("FILE.npy")
      .writes();
  flags
      .add_choice("--pooling", embedding.pooling,
                  {{"mean", tasks::Pooling::mean}, {"cls", tasks::Pooling::cls}},
                  "the mean of all tokens' states, or the first token's")
      .shown_default("the model's own modules, or else the mean");
  inference.add_call_flags({"--prompt", "--prompt-name", "--normalize", "--dimensions"});
  add_table_flags(flags, format);
  flags["--text-column"].shown_default("guessed, if the input is a table");
  add_encoding_flag(flags, format.encoding);
  inference.parse();

  if (output == "-") output = "/dev/stdout";
  if (!output.empty() && output.has_extension() && output.extension() != ".npy")
    throw InputError(
        "--output writes a NumPy array, so its name must end in .npy; JSON lines go to standard output");

  const auto use = embedding.pooling ? models::ModelUse::encoder : models::ModelUse::embedding;
  const tasks::LoadedModel model = inference.load(use, embedding);
  const tasks::Embedder& embedder = model.embedder();
  const tasks::CallOptions& call = inference.call();
  announce(embedder.info());
  std::optional<tasks::VectorFile> file;
  if (!output.empty()) file.emplace(output, embedder.width(call), std::vector{input});
  const auto print = [&](std::span<const tasks::TextVector> vectors) {
    if (file) return file->append(vectors);
    for (const tasks::TextVector& vector : vectors) write_out(JsonValue(vector.values).text() + '\n');
    flush_output();
  };
  embedder.embed_rows(input, print, format, call);
  if (!file) return 0;
  const std::int64_t rows = file->commit();
  if (flags.json() && output != "/dev/stdout")
    print_json(JsonValue::object({{"output", output},
                                  {"rows", rows},
                                  {"width", embedder.width(call)},
                                  {"compiled", programs_compiled()}}));
  return 0;
}

}  // namespace

Command embed_command() {
  return {"embed", "turn each line, or each row of a table, into a vector",
          "levin embed --model sentence-transformers/all-MiniLM-L6-v2 < sentences.txt\n"
          "levin embed --model runs/reviews --input reviews.csv --text-column review --output vectors.npy",
          run};
}

}  // namespace levin::cli
