#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

int run(Flags& flags) {
  CorpusFlags input(flags);
  std::filesystem::path output;
  int shards = 0;
  std::uint64_t seed = 0;
  flags.add("--output", output, "the folder for the shards")
      .required()
      .placeholder("DIR")
      .writes({"sentences-?????.txt"})
      .alias("--output_directory");
  flags.add("--shards", shards, "deal the documents into this many files (default: one for each 64 MiB)")
      .at_least(1)
      .alias("--num_shards");
  flags.add("--seed", seed, "has no effect, as nothing here is random")
      .shown_default("0")
      .alias("--random_seed");
  const Corpus& corpus = input.parse();

  const SplitResult result = split_corpus(corpus, output, shards);
  if (flags.json()) {
    input.print_json(JsonValue::object(
        {{"documents", result.documents}, {"sentences", result.sentences}, {"shards", result.shards}}));
  } else {
    print_out("Wrote {}: {}, {}, {}\n", output.string(), counted(result.documents, "document"),
              counted(result.sentences, "sentence"), counted(std::ssize(result.shards), "shard"));
  }
  return 0;
}

}  // namespace

Command split_command() {
  return {"split", "cut raw text into sentences, one a line",
          "levin split --input wiki/ books/*.txt --output sentences", run};
}

}  // namespace levin::cli
