#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/example_flags.hpp"
#include "cli/terminal.hpp"
#include "levin/token_store.hpp"

namespace levin::cli {
namespace {

// What `prepare` made, in both of the forms that it prints.
struct Made {
  JsonValue json = JsonValue::object();
  std::string summary;
};

Made describe_store(const TokenStore& store, const std::filesystem::path& output) {
  return {JsonValue::object({{"output", output},
                             {"documents", store.document_count()},
                             {"sentences", store.sentence_count()},
                             {"tokens", store.token_count()},
                             {"fingerprint", fmt::format("{:016x}", store.fingerprint())}}),
          fmt::format("Wrote {}: {}, {}, {}\n", output.string(), counted(store.document_count(), "document"),
                      counted(store.sentence_count(), "sentence"), counted(store.token_count(), "token"))};
}

Made describe_records(std::int64_t count, const std::filesystem::path& output) {
  return {JsonValue::object({{"output", output}, {"records", count}}),
          fmt::format("Wrote {}: {}\n", output.string(), counted(count, "record"))};
}

// The examples are spread through the corpus, so that they do not all show its first document.
void add_preview(const tasks::PretrainingData& data, const Tokenizer& tokenizer, std::int64_t count,
                 std::uint64_t seed, Made& made) {
  count = std::min(count, data.size());
  std::vector<std::string> lines;
  for (std::int64_t shown = 0; shown < count; ++shown) {
    lines.push_back(describe(data.text(shown * (data.size() / count), {seed}), tokenizer));
    made.summary += (made.summary.empty() ? "" : "\n") + lines.back() + '\n';
  }
  made.json.add("preview", lines);
}

int run(Flags& flags) {
  CorpusFlags input(flags);
  TokenizerFlags tokenizer_flags(flags);
  std::filesystem::path output;
  std::filesystem::path cache;
  std::int64_t preview = 0;
  int length = tasks::ExampleOptions().sequence_length;
  int passes = 10;
  std::uint64_t seed = 0;
  flags.add("--output", output, "the folder for a token store, or a file that ends in .tfrecord")
      .placeholder("PATH")
      .writes({"*.tokens", "token-store*.json", "vocab.txt", "tokenizer.json", "tokenizer_config.json"})
      .alias("--output_file");
  flags.add("--preview", preview, "print this many pretraining examples; --output is then optional")
      .shown_default("none")
      .at_least(1);
  tasks::PretrainOptions masking;
  add_example_flags(flags, masking);
  flags.add("--seq-length", length, "the most tokens in an example").at_least(1);
  flags.add("--dupe-factor", passes, "passes in a TFRecord file, each with its own masks")
      .at_least(1)
      .alias("--dupe_factor");
  flags.add("--seed", seed, "for cuts, masks and order").shown_default("0").alias("--random_seed");
  flags.add("--cache-dir", cache, "where to keep the tokens of their text")
      .shown_default("not kept")
      .placeholder("DIR")
      .writes()
      .member("cache");
  const Corpus& corpus = input.parse();
  if (output.empty() && preview == 0) throw InputError("--output is required, unless --preview is given");

  const Tokenizer tokenizer = tokenizer_flags.load();
  const tasks::ExampleOptions options = examples_from(masking, length);
  const bool wants_records = output.extension() == ".tfrecord";
  Made made;
  std::unique_ptr<tasks::PretrainingData> examples;
  if (output.empty() || wants_records) {
    // Beside the output, where the same command finds it after an interruption.
    const std::filesystem::path own_cache =
        wants_records && cache.empty() ? output.string() + ".levin-tokens" : "";
    examples = tasks::examples_of(corpus, tokenizer, options, own_cache.empty() ? cache : own_cache);
    if (wants_records) {
      made = describe_records(
          write_tfrecords(*examples, options, passes, seed, output, {}, expand_paths(corpus.paths)), output);
    }
    if (!own_cache.empty()) std::filesystem::remove_all(own_cache);
  } else {
    for (const char* name : {"--seq-length", "--no-nsp", "--mask-rate", "--always-mask",
                             "--whole-word-masking", "--short-rate", "--dupe-factor"}) {
      if (preview > 0 || !flags.given(name)) continue;
      warn(fmt::format("a token store holds no examples, so {} has no effect; give it to pretrain", name));
    }
    const TokenStore store = TokenStore::prepare(corpus, tokenizer, output);
    made = describe_store(store, output);
    if (preview > 0) examples = tasks::examples_of(store, options);
  }
  if (preview > 0) add_preview(*examples, tokenizer, preview, seed, made);

  if (flags.json()) {
    input.print_json(made.json);
  } else {
    print_out("{}", made.summary);
  }
  return 0;
}

}  // namespace

Command prepare_command() {
  return {"prepare", "tokenize a corpus once, for many runs",
          "levin prepare --input corpus --vocab vocab.txt --output tokens\n"
          "levin prepare --input corpus --vocab vocab.txt --output train.tfrecord --preview 3",
          run};
}

}  // namespace levin::cli
