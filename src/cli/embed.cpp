#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/outputs.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

void print_vectors(std::span<const tasks::TextVector> vectors) {
  for (const tasks::TextVector& vector : vectors) write_out(JsonValue(vector.values).text() + '\n');
  flush_output();
}

std::int64_t write_array(const tasks::Embedder& embedder, const std::filesystem::path& input,
                         const std::filesystem::path& output, const tasks::TableFormat& format,
                         const tasks::CallOptions& call) {
  tasks::VectorFile file(output, embedder.width(call), {input});
  embedder.embed_rows(
      input, [&](std::span<const tasks::TextVector> vectors) { file.append(vectors); }, format, call);
  return file.commit();
}

int run(Flags& flags) {
  tasks::EmbeddingOptions embedding;
  std::filesystem::path output;
  std::filesystem::path input = "-";
  tasks::TableFormat format;
  InferenceFlags inference(flags);
  flags.add("--input", input, "one text a line, or a table; - is standard input").placeholder("FILE");
  flags
      .add("--output", output,
           "a .npy array of float32 with a row for each text, or a .parquet file of the rows with their "
           "vectors")
      .shown_default("JSON lines on standard output")
      .placeholder("FILE")
      .writes();
  flags
      .add_choice("--pooling", embedding.pooling,
                  {{"mean", tasks::Pooling::mean}, {"cls", tasks::Pooling::cls}},
                  "the mean of all tokens' states, or the first token's")
      .shown_default("the model's own modules, or else the mean");
  inference.add_call_flags({"--prompt", "--prompt-name", "--normalize", "--dimensions", "--keep-column"});
  flags["--keep-column"].shown_default("all, in Parquet");
  add_table_flags(flags, format);
  flags["--text-column"].shown_default("guessed, if the input is a table");
  add_encoding_flag(flags, format.encoding);
  inference.parse();

  if (output == "-") output = "/dev/stdout";
  const bool is_parquet = has_extension(output, ".parquet");
  if (output.has_extension() && output.extension() != ".npy" && !is_parquet)
    throw InputError(
        "--output must end in .npy, for a NumPy array, or in .parquet; JSON lines go to standard output");
  if (!is_parquet && !inference.call().kept_columns.empty())
    throw InputError("--keep-column needs an --output that ends in .parquet");

  const auto use = embedding.pooling ? models::ModelUse::encoder : models::ModelUse::embedding;
  const tasks::LoadedModel model = inference.load(use, embedding);
  const tasks::Embedder& embedder = model.embedder();
  const tasks::CallOptions& call = inference.call();
  announce(embedder.info());
  if (output.empty()) {
    embedder.embed_rows(input, print_vectors, format, call);
    return 0;
  }
  const std::int64_t rows = is_parquet ? embedder.write_rows(input, output, format, call)
                                       : write_array(embedder, input, output, format, call);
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
