#include <fmt/core.h>

#include <sstream>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/files.hpp"

namespace levin::cli {
namespace {

std::vector<std::string> split_at_commas(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) {
    std::istringstream stream(list);
    for (std::string item; std::getline(stream >> std::ws, item, ',');) items.push_back(item);
  }
  return items;
}

void check_output(const std::filesystem::path& output) {
  std::error_code ignored;
  if (std::filesystem::is_directory(output, ignored)) {
    throw InputError(fmt::format("--output {} is a folder; name a file, such as {}", output.string(),
                                 (output / "vocab.txt").string()));
  }
}

int run(Flags& flags) {
  CorpusFlags input(flags);
  std::filesystem::path output;
  VocabularyOptions options;
  flags.add("--output", output, "the vocab.txt to write")
      .required()
      .placeholder("FILE")
      .writes()
      .alias("--output_file");
  flags.add("--size", options.size, "the number of tokens").at_least(1).alias("--vocabulary_size");
  flags.add("--cased", options.tokenizer.cased, "keep capitals and accents")
      .inverted_alias("--do_lower_case");
  flags
      .add("--reserved", options.reserved_tokens,
           "tokens to put first; BERT's five special ones are always there")
      .shown_default("no others")
      .placeholder("TOKEN")
      .alias("--reserved_tokens");
  const Corpus& corpus = input.parse();
  options.reserved_tokens = split_at_commas(options.reserved_tokens);
  check_output(output);

  const Vocabulary vocabulary = train_vocabulary(corpus, options);
  vocabulary.save(output);
  limit_access(output, expand_paths(corpus.paths));
  if (vocabulary.size() < options.size) {
    warn(fmt::format("the text has too few distinct words for {} tokens", options.size));
  }
  if (flags.json()) {
    input.print_json(JsonValue::object(
        {{"output", output}, {"size", vocabulary.size()}, {"cased", options.tokenizer.cased}}));
  } else {
    print_out("Wrote {}: {} tokens, {}\n", output.string(), vocabulary.size(),
              options.tokenizer.cased ? "cased" : "uncased");
  }
  return 0;
}

}  // namespace

Command vocab_command() {
  return {"vocab", "train a WordPiece vocabulary",
          "levin vocab --input corpus --size 16000 --output vocab.txt", run};
}

}  // namespace levin::cli
