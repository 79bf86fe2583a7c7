#include "levin/bert/pretrain.hpp"

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/example_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/training_flags.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

void add_model_flags(Flags& flags, bert::PretrainOptions& options) {
  flags.add("--model-size", options.model_size, "of a new model (default: tiny)")
      .choices({"tiny", "mini", "small", "medium", "base", "large"})
      .excludes("--model")
      .alias("--model_size");
  flags.add("--model", options.model, "or go on from a model's folder, a run's folder, or a name on the hub")
      .placeholder("M")
      .excludes("--model-size");
  flags.add("--vocab", options.vocabulary, "a WordPiece vocabulary; for text without one, one is trained")
      .placeholder("FILE")
      .alias("--vocab_file");
  flags.add("--vocab-size", options.vocabulary_size, "the size of that one (default: 30522)")
      .at_least(1)
      .alias("--vocabulary_size");
  flags.add("--cased", options.cased, "keep capitals and accents").inverted_alias("--do_lower_case");
}

void print(const Flags& flags, const Result& result, const bert::TrainingOptions& used) {
  if (flags.json()) return to_json(result).print();
  print_result(result, used);
  fmt::print("The model is in {}\n",
             (used.model_folder.empty() ? used.trainer.output / "model" : used.model_folder).string());
}

int run(Flags& flags) {
  bert::PretrainOptions options;
  std::vector<std::string> validation;

  flags.add("--input", options.input.paths, "text, token stores or TFRecords: files, folders or globs")
      .required()
      .placeholder("PATH")
      .alias("--input_files");
  flags.add("--validation", validation, "the same, to validate on").placeholder("PATH");
  add_model_flags(flags, options);
  flags.add("--cache-dir", options.cache, "where token stores go, if not in the run's folder")
      .placeholder("DIR");
  TrainingFlags training(flags, TrainingFlags::Rates::one);
  ExampleFlags example_flags(flags);
  add_corpus_flags(flags, options.input);
  flags.parse();

  if (training.output().empty()) throw InputError("--output is required: the folder for the run");
  const bert::ExampleOptions examples = example_flags.options();
  if (flags.given("--no-nsp")) options.next_sentence = examples.next_sentence;
  if (flags.given("--mask-rate")) options.mask_rate = examples.mask_rate;
  if (flags.given("--whole-word-masking")) options.whole_words = examples.whole_words;
  if (flags.given("--short-rate")) options.short_rate = examples.short_rate;
  return training.run([&](const bert::TrainingOptions& settled, bool leads) {
    options.training = settled;
    if (!leads) options.input.on_progress = {};
    options.validation = options.input;
    options.validation.paths = validation;
    const Result result = bert::pretrain(options);
    if (leads) print(flags, result, settled);
    return exit_status(result);
  });
}

}  // namespace

Command pretrain_command() {
  return {"pretrain", "train BERT on masked words and next sentences",
          "levin pretrain --input corpus --vocab vocab.txt --model-size tiny --steps 1000 --output runs/tiny",
          run};
}

}  // namespace levin::cli
