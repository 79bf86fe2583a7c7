#include "levin/bert/pretrain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bert/corpus_source.hpp"
#include "bert/folder_files.hpp"
#include "bert/run_plan.hpp"
#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "levin/bert/model.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kUsualValidationInterval = 1000;
constexpr const char* kVocabularySetting = "vocabulary (--vocab)";

// Narrow models bear higher rates. One that is trained already needs a gentle one.
Recipe usual_recipe(const Config& config, bool is_trained) {
  double rate = 1e-4;
  if (config.width <= 512) rate = 2e-4;
  if (config.width <= 256) rate = 5e-4;
  if (config.width <= 128) rate = 1e-3;
  return {.steps = 10000, .batch_size = 32, .learning_rate = is_trained ? rate / 2 : rate};
}

std::string fingerprint_of(const Vocabulary& vocabulary) { return to_hex(vocabulary.fingerprint()); }

std::string joined(const std::vector<std::string>& paths) { return fmt::format("{}", fmt::join(paths, ",")); }

Corpus stoppable(Corpus corpus, const TrainingOptions& training) {
  if (training.stop.stop_possible()) corpus.stop = training.stop;
  if (corpus.threads == 0) corpus.threads = training.trainer.accelerator.threads;
  return corpus;
}

class Pretraining {
 public:
  explicit Pretraining(const PretrainOptions& options)
      : options_(options),
        plan_(options.training, "levin pretrain"),
        input_(stoppable(options.input, options.training)),
        cache_(options.cache) {
    if (!options.validation.paths.empty())
      validation_.emplace(stoppable(options.validation, options.training));
    if (cache_.empty() && !plan_.trainer().output.empty()) cache_ = plan_.trainer().output / "tokens";
    plan_.note("--input", joined(options.input.paths));
    plan_.note("--validation", joined(options.validation.paths));
    plan_.note("--vocab", options.vocabulary.string());
  }

  Result run() {
    // What can be refused at once comes before the slow work on the corpus.
    std::optional<SavedModel> start = starting_model();
    Config config =
        start ? start->config : Config::of_size(plan_.settle("--model-size", options_.model_size, "tiny"));
    plan_.settle_dropout(config);
    const Optimizer optimizer = plan_.settle_recipe(usual_recipe(config, start.has_value()));
    const ExampleOptions examples = settle_examples(config);

    const Tokenizer tokenizer = settle_tokenizer(start ? std::optional(start->tokenizer) : std::nullopt);
    if (!start) config.vocabulary_size = tokenizer.vocabulary().size();
    Parameters parameters(plan_.trainer().seed);
    const PretrainingModel model(parameters.root(), config);
    if (start) plan_.load_weights(*start, parameters);
    start.reset();

    const auto train = input_.examples(tokenizer, config, examples, Drawing::afresh, cache_);
    const auto validation =
        validation_ ? validation_->examples(tokenizer, config, examples, Drawing::fixed, cache_) : nullptr;
    plan_.save_at_end({config, tokenizer}, parameters);
    plan_.say(fmt::format("{} layers of width {}, {} parameters; {} examples in a pass", config.layers,
                          config.width, parameters.count(), train->size()));

    plan_.trainer().drop_last = true;
    if (plan_.trainer().validate_every == 0) plan_.trainer().validate_every = kUsualValidationInterval;
    const Trainer trainer(plan_.trainer());
    const std::stop_token& stop = options_.training.stop;
    return validation ? trainer.fit(model, optimizer, *train, *validation, stop)
                      : trainer.fit(model, optimizer, *train, stop);
  }

 private:
  std::optional<SavedModel> starting_model() {
    if (options_.model.empty()) return std::nullopt;
    if (options_.model_size) refuse("give --model-size or --model, not both");
    return plan_.load_start(options_.model);
  }

  ExampleOptions settle_examples(const Config& config) {
    const auto negated = [](std::optional<bool> value) {
      return value ? std::optional(!*value) : std::nullopt;
    };
    const ExampleOptions usual;
    const ExampleOptions examples{
        .sequence_length = plan_.settle_sequence_length(usual.sequence_length, config),
        .next_sentence = !plan_.settle("--no-nsp", negated(options_.next_sentence), false),
        .mask_rate = plan_.settle("--mask-rate", options_.mask_rate, usual.mask_rate),
        .whole_words = plan_.settle("--whole-word-masking", options_.whole_words, usual.whole_words),
        .short_rate = plan_.settle("--short-rate", options_.short_rate, usual.short_rate)};
    examples.check();
    if (input_.is_records())
      plan_.say("TFRecords bring their own lengths and masks, which are used as they are");
    return examples;
  }

  Tokenizer settle_tokenizer(const std::optional<Tokenizer>& of_model) {
    Tokenizer tokenizer = choose_tokenizer(of_model);
    plan_.fix(kVocabularySetting, fingerprint_of(tokenizer.vocabulary()));
    plan_.fix("--cased", tokenizer.options().cased);
    return tokenizer;
  }

  Tokenizer choose_tokenizer(const std::optional<Tokenizer>& of_model) {
    const std::optional<Tokenizer> known = of_model ? of_model : input_.own_tokenizer();
    if (options_.vocabulary_size && (known || !options_.vocabulary.empty())) {
      refuse("--vocab-size is for a vocabulary that is trained, and this run has one already");
    }
    if (known) {
      expect_agreement(*known,
                       of_model ? "the model " + options_.model : "the store " + joined(options_.input.paths),
                       options_.vocabulary, options_.cased);
      return *known;
    }
    const bool cased = plan_.settle("--cased", options_.cased, false);
    if (!options_.vocabulary.empty()) return Tokenizer::load(options_.vocabulary, cased);
    if (input_.is_records())
      refuse("TFRecords hold only ids; name the vocabulary that made them with --vocab");
    return Tokenizer(trained_vocabulary(cased), {.cased = cased});
  }

  // It is kept beside the token stores, so that a resume need not train it again.
  Vocabulary trained_vocabulary(bool cased) {
    const auto place = [&](const std::string& fingerprint) {
      return cache_ / ("vocab-" + fingerprint + ".txt");
    };
    const std::int32_t size =
        plan_.settle("--vocab-size", options_.vocabulary_size, VocabularyOptions().size);
    const auto earlier = plan_.earlier<std::string>(kVocabularySetting);
    if (earlier && earlier->find('/') == std::string::npos && is_present(place(*earlier)))
      return Vocabulary::load(place(*earlier));

    plan_.say(fmt::format("No --vocab was given: training a vocabulary of up to {} tokens", size));
    Vocabulary vocabulary = train_vocabulary(input_.corpus(), {.size = size, .tokenizer = {.cased = cased}});
    const Workers* workers = plan_.trainer().workers;
    if (!cache_.empty() && (workers == nullptr || workers->rank() == 0)) {
      make_folder(cache_);
      vocabulary.save(place(fingerprint_of(vocabulary)));
    }
    return vocabulary;
  }

  const PretrainOptions& options_;
  RunPlan plan_;
  CorpusSource input_;
  std::optional<CorpusSource> validation_;
  fs::path cache_;
};

}  // namespace

Result pretrain(const PretrainOptions& options) { return Pretraining(options).run(); }

Result evaluate_corpus(const SavedModel& model, const Corpus& corpus, ExampleOptions examples,
                       const TrainerOptions& trainer, const fs::path& cache) {
  expect_word_head(model);
  expect_length(examples.sequence_length, model.config);
  for (const char* name : {"bert.pooler.dense.weight", "cls.seq_relationship.weight"}) {
    if (!model.weights.contains(name)) examples.next_sentence = false;
  }
  Parameters parameters;
  const PretrainingModel network(parameters.root(), model.config);
  load_whole_encoder(model, parameters);
  const auto data = CorpusSource(stoppable(corpus, {.trainer = trainer}))
                        .examples(model.tokenizer, model.config, examples, Drawing::fixed, cache);
  return Trainer(trainer).validate(network, *data, corpus.stop);
}

}  // namespace levin::bert
