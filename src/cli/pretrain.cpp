#include "levin/tasks/pretraining.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/example_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"
#include "cli/training_flags.hpp"
#include "levin/error.hpp"
#include "levin/stored_run.hpp"
#include "levin/tasks/options.hpp"

namespace levin::cli {
namespace {

JsonValue to_json(const tasks::PretrainingReview& review) {
  JsonValue examples = JsonValue::array();
  for (const tasks::FilledMask& example : review.examples) {
    JsonValue guesses = JsonValue::array();
    for (const tasks::Guess& guess : example.guesses)
      guesses.push(JsonValue::object({{"token", guess.token}, {"score", guess.score}}));
    examples.push(JsonValue::object({{"text", example.text}, {"word", example.word}, {"guesses", guesses}}));
  }
  return JsonValue::object({{"held_out", review.held_out},
                            {"same_documents", review.same_documents},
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
  if (flags.json())
    return print_json(cli::to_json(result).add("review", review ? to_json(*review) : JsonValue()));
  print_result(result, used);
  if (is_complete(result) && result.best && result.best->step != result.step)
    print_out("These figures and the model are those of step {}, which validated best.\n", result.best->step);
  if (review) print(*review);
  if (is_complete(result)) {
    print_out("The model is in {}\n",
              (used.model_folder.empty() ? used.trainer.output / "model" : used.model_folder).string());
  } else {
    print_out("The unfinished model is in {}\n", (used.trainer.output / "unfinished-model").string());
  }
}

int run(Flags& flags) {
  tasks::PretrainOptions options;
  std::vector<std::string> validation;

  flags.add("--input", options.input.paths, "text, token stores or TFRecords: files, folders or globs")
      .required()
      .placeholder("PATH")
      .alias("--input_files");
  flags.add("--validation", validation, "the same, to validate on")
      .shown_default("a part of --input")
      .placeholder("PATH");
  flags.add(options_of(options), {"--validation-fraction", "--recipe", "--model-size", "--model", "--vocab",
                                  "--vocab-size", "--cased"});
  flags["--cased"].inverted_alias("--do_lower_case");
  flags.add("--cache-dir", options.cache, "where token stores go")
      .shown_default("tokens in the run's folder")
      .placeholder("DIR")
      .writes()
      .member("cache");
  TrainingFlags training(flags, TrainingFlags::Rates::one);
  add_example_flags(flags, options);
  add_corpus_flags(flags, options.input);
  add_column_flags(flags, options.input);
  flags.lead_with({"--input", "--output", "--model-size", "--model", "--steps", "--validation"});
  flags.parse();

  if (training.output().empty()) throw InputError("--output is required: the folder for the run");
  return training.run([&](const tasks::TrainingOptions& settled, bool leads) {
    options.training = settled;
    const bool is_new = settled.trainer.start_over || !read_record(settled.trainer.output);
    if (!options.recipe && is_new && flags.has_alias()) options.recipe = "classic";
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
          "levin pretrain --input corpus --output runs/tiny", run};
}

}  // namespace levin::cli
