#include "levin/tasks/pretraining.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/example_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"
#include "cli/training_flags.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

void add_model_flags(Flags& flags, tasks::PretrainOptions& options) {
  flags
      .add("--recipe", options.recipe,
           "classic trains BERT with AdamW; modern trains ModernBERT with Muon, and learns far sooner "
           "(default: classic)")
      .choices({"classic", "modern"});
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

Json to_json(const tasks::PretrainingReview& review) {
  Json examples = Json::array();
  for (const tasks::FilledMask& example : review.examples) {
    Json guesses = Json::array();
    for (const tasks::Guess& guess : example.guesses)
      guesses.push(Json::object({{"token", guess.token}, {"score", guess.score}}));
    examples.push(Json::object({{"text", example.text}, {"word", example.word}, {"guesses", guesses}}));
  }
  return Json::object({{"held_out", review.held_out},
                       {"loss", review.loss},
                       {"accuracy", review.accuracy},
                       {"frequency_loss", review.frequency_loss},
                       {"starting_loss", review.starting_loss},
                       {"examples", examples}});
}

void print(const tasks::PretrainingReview& review) {
  print_out("{}\n", describe(review));
  for (const tasks::FilledMask& example : review.examples) {
    std::vector<std::string> tokens;
    tokens.reserve(example.guesses.size());
    for (const tasks::Guess& guess : example.guesses) tokens.push_back(guess.token);
    print_out("  {}\n    guesses: {}    the word: {}\n", example.text, fmt::join(tokens, "  "), example.word);
  }
}

void print(const Flags& flags, const Result& result, const std::optional<tasks::PretrainingReview>& review,
           const tasks::TrainingOptions& used) {
  if (flags.json()) return print_json(cli::to_json(result).add("review", review ? to_json(*review) : Json()));
  print_result(result, used);
  if (review) print(*review);
  print_out("The model is in {}\n",
            (used.model_folder.empty() ? used.trainer.output / "model" : used.model_folder).string());
}

int run(Flags& flags) {
  tasks::PretrainOptions options;
  std::vector<std::string> validation;

  flags.add("--input", options.input.paths, "text, token stores or TFRecords: files, folders or globs")
      .required()
      .placeholder("PATH")
      .alias("--input_files");
  flags.add("--validation", validation, "the same, to validate on").shown_default("none").placeholder("PATH");
  add_model_flags(flags, options);
  flags.add("--cache-dir", options.cache, "where token stores go")
      .shown_default("tokens in the run's folder")
      .placeholder("DIR");
  TrainingFlags training(
      flags, TrainingFlags::Rates::one,
      {.steps = "10000",
       .epochs = "by steps",
       .batch_size = "32",
       .rate = "by the model's width; a new modern model: also by the batch and the run's length",
       .dropout = "the model's own, or 0.1; a new modern model: 0",
       .validation_interval = "1000",
       .optimizer = "adamw; modern: muon",
       .schedule = "linear; a new modern model: wsd",
       .warmup = "0.1; a new modern model: 0.05",
       .weight_decay = "0.01; a new modern model: by the rate and the run's length"});
  ExampleFlags example_flags(flags, true);
  bool no_header = false;
  add_corpus_flags(flags, options.input);
  add_column_flags(flags, options.input, no_header);
  flags.parse();
  options.input.header = !no_header;

  if (training.output().empty()) throw InputError("--output is required: the folder for the run");
  const tasks::ExampleOptions examples = example_flags.options();
  if (flags.given("--no-nsp")) options.next_sentence = examples.next_sentence;
  if (flags.given("--mask-rate")) options.mask_rate = examples.mask_rate;
  if (flags.given("--always-mask")) options.always_mask = examples.always_mask;
  if (flags.given("--whole-word-masking")) options.whole_words = examples.whole_words;
  if (flags.given("--short-rate")) options.short_rate = examples.short_rate;
  return training.run([&](const tasks::TrainingOptions& settled, bool leads) {
    options.training = settled;
    if (!leads) {
      options.input.on_progress = {};
      options.input.on_warning = {};
    }
    options.validation = options.input;
    options.validation.paths = validation;
    std::optional<tasks::PretrainingReview> review;
    options.on_review = [&](const tasks::PretrainingReview& made) { review = made; };
    const Result result = tasks::pretrain(options);
    if (leads) print(flags, result, review, settled);
    return exit_status(result);
  });
}

}  // namespace

Command pretrain_command() {
  return {"pretrain", "train an encoder on the masked words of raw text",
          "levin pretrain --recipe modern --input corpus --steps 4000 --output runs/tiny", run};
}

}  // namespace levin::cli
