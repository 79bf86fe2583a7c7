#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  auto pooling = bert::Pooling::mean;
  std::filesystem::path input = "-";
  std::string encoding = "auto";
  InferenceFlags inference(flags);
  flags.add_choice("--pooling", pooling, {{"mean", bert::Pooling::mean}, {"cls", bert::Pooling::cls}},
                   "the mean of all tokens' states, or the first token's");
  flags.add("--input", input, "one text a line; - is standard input").placeholder("FILE");
  add_encoding_flag(flags, encoding);
  inference.parse();

  const bert::Embedder embedder(inference.load(), pooling, inference.options());
  announce(embedder.info());
  const auto print = [](std::span<const bert::TextVector> vectors) {
    for (const bert::TextVector& vector : vectors) Json(vector.values).print();
    flush_output();
  };
  embedder.embed_lines(input, print, encoding);
  return 0;
}

}  // namespace

Command embed_command() {
  return {"embed", "turn each line of standard input into a vector",
          "levin embed --model sentence-transformers/all-MiniLM-L6-v2 < sentences.txt", run};
}

}  // namespace levin::cli
