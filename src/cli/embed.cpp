#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/tasks/embedding.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  tasks::EmbeddingOptions embedding;
  std::filesystem::path output;
  std::filesystem::path input = "-";
  tasks::TableFormat format;
  bool no_header = false;
  InferenceFlags inference(flags);
  flags.add("--input", input, "one text a line, or a table; - is standard input").placeholder("FILE");
  flags.add("--output", output, "a NumPy array of float32, with a row for each text")
      .shown_default("JSON lines on standard output")
      .placeholder("FILE.npy");
  flags
      .add_choice("--pooling", embedding.pooling,
                  {{"mean", tasks::Pooling::mean}, {"cls", tasks::Pooling::cls}},
                  "the mean of all tokens' states, or the first token's")
      .shown_default("the model's own modules, or else the mean");
  flags.add("--prompt", embedding.prompt, "goes before each text, such as 'query: '")
      .shown_default("the model's")
      .placeholder("TEXT");
  flags.add("--normalize", embedding.normalize, "give each vector a length of 1");
  add_table_flags(flags, format, no_header, "none, and each line is a text");
  add_encoding_flag(flags, format.encoding);
  inference.parse();
  format.header = !no_header;
  if (no_header && format.text_columns.empty())
    throw InputError("--no-header is for a table: give --text-column too");

  if (output == "-") output = "/dev/stdout";
  if (!output.empty() && output.has_extension() && output.extension() != ".npy")
    throw InputError(
        "--output writes a NumPy array, so its name must end in .npy; JSON lines go to standard output");

  const auto use = embedding.pooling ? models::ModelUse::encoder : models::ModelUse::embedding;
  const tasks::Embedder embedder(inference.load(use), embedding, inference.options());
  announce(embedder.info());
  std::optional<tasks::VectorFile> file;
  if (!output.empty()) file.emplace(output, embedder.width());
  const auto print = [&](std::span<const tasks::TextVector> vectors) {
    if (file) return file->append(vectors);
    for (const tasks::TextVector& vector : vectors) write_out(json_line(vector.values));
    flush_output();
  };
  if (format.text_columns.empty()) {
    embedder.embed_lines(input, print, format.encoding);
  } else {
    embedder.embed_rows(input, print, format);
  }
  if (!file) return 0;
  const std::int64_t rows = file->commit();
  if (flags.json() && output != "/dev/stdout")
    print_json(Json::object({{"output", output},
                             {"rows", rows},
                             {"width", embedder.width()},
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
