#include "levin/tasks/pretraining.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/numbers.hpp"
#include "levin/files.hpp"
#include "levin/models/files.hpp"
#include "levin/stored_run.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "tasks/driver/hooks.hpp"
#include "tasks/driver/recorded_name.hpp"
#include "tasks/driver/run_output.hpp"
#include "tasks/driver/run_settings.hpp"
#include "tasks/driver/trend.hpp"
#include "tasks/driver/warmup.hpp"
#include "tasks/inference/text_watch.hpp"
#include "tasks/pretraining/corpus_source.hpp"
#include "tasks/pretraining/frequencies.hpp"
#include "tasks/pretraining/held_out_text.hpp"
#include "tasks/pretraining/recipe.hpp"
#include "tasks/pretraining/review.hpp"
#include "tasks/pretraining/stored_review.hpp"
#include "text/corpus_pass.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kVocabularySetting = "vocabulary (--vocab)";

std::string fingerprint_of(const Vocabulary& vocabulary) { return to_hex(vocabulary.fingerprint()); }

std::string joined(const std::vector<std::string>& paths) { return fmt::format("{}", fmt::join(paths, ",")); }

std::string recorded_names(std::vector<std::string> paths) {
  for (std::string& path : paths) path = recorded_name(path);
  return joined(paths);
}

Corpus as_part_of_run(Corpus corpus, const TrainingOptions& training) {
  if (training.stop.stop_possible()) corpus.stop = training.stop;
  if (corpus.threads == 0) corpus.threads = training.trainer.accelerator.threads;
  if (!corpus.on_warning) corpus.on_warning = training.on_warning ? training.on_warning : training.on_message;
  return corpus;
}

PretrainingRecipe resolve_recipe(const PretrainOptions& options, const CorpusSource& input,
                                 RunSettings& settings) {
  const bool has_pairs = input.is_records() || options.next_sentence.value_or(false);
  const std::string name = settings.resolve(options, &PretrainOptions::recipe,
                                            has_pairs ? std::optional<std::string>("classic") : std::nullopt);
  const PretrainingRecipe recipe(name);
  // The other recipe's settings would be inherited, and be refused for reasons that hide this one.
  if (!settings.is_new() && name != settings.earlier<std::string>(option_of(&PretrainOptions::recipe).flag)) {
    refuse(
        "{} holds a run that is not of the {} recipe; name another `output`, or discard that run with "
        "`start_over`",
        settings.trainer().output.string(), name);
  }
  return recipe;
}

// Of the first few examples.
std::int64_t longest_of(const PretrainingData& data) {
  std::int64_t longest = 0;
  for (std::int64_t i = 0; i < std::min<std::int64_t>(data.size(), 100); ++i)
    longest = std::max(longest, std::ssize(data.text(i, {}).ids));
  return longest;
}

std::int64_t count_weights(const models::Config& config) {
  const Parameters parameters;
  const PretrainingModel model(parameters.root(), config);
  return parameters.count();
}

class Pretraining {
 public:
  explicit Pretraining(const PretrainOptions& options)
      : options_(options),
        settings_(options.training, "levin pretrain"),
        output_(options.training, RunOutput::Kind::pretraining, options.training.trainer.output),
        input_(as_part_of_run(options.input, options.training)),
        recipe_(resolve_recipe(options, input_, settings_)),
        cache_(options.cache) {
    if (const std::optional<double> share = options.validation_fraction) {
      if (!options.validation.paths.empty()) refuse("give `validation` or `validation_fraction`, not both");
      if (!(*share >= 0 && *share <= 0.5))
        refuse("`validation_fraction` must be from 0 to 0.5, not {}", *share);
      if (*share > 0 && input_.is_records())
        refuse("TFRecords repeat their text, so none can be held out; give other records as `validation`");
    }
    if (!options.validation.paths.empty())
      validation_.emplace(as_part_of_run(options.validation, options.training));
    if (cache_.empty() && !settings_.trainer().output.empty()) cache_ = settings_.trainer().output / "tokens";
    text::expect_cache_outside(options.input, cache_);
    text::expect_cache_outside(options.validation, cache_);
    settings_.note("--input", recorded_names(options.input.paths));
    settings_.note("--validation", recorded_names(options.validation.paths));
    settings_.note("--vocab", recorded_name(options.vocabulary));
  }

  Result run() {
    // What can be refused at once comes before the slow work on the corpus.
    std::optional<models::SavedModel> start = starting_model();
    const bool is_trained = start.has_value();
    models::Config config = start ? start->config : new_model();
    settings_.resolve_dropout(config);
    settings_.resolve_recipe(recipe_.training(config, is_trained));
    const ExampleOptions examples = resolve_examples(config);

    const Tokenizer tokenizer = resolve_tokenizer(start ? std::optional(start->tokenizer) : std::nullopt);
    if (!start) config.vocabulary_size = tokenizer.vocabulary().size();
    const auto [train, validation, unseen, splits_documents] = read_examples(tokenizer, config, examples);
    const Optimizer optimizer = settle_training(config, is_trained, *train, examples);

    Parameters parameters(settings_.trainer().seed);
    const PretrainingModel model(parameters.root(), config);
    const std::string& word_bias = family_of(config).names.word_bias;
    const bool has_new_head = !start || !start->weights.contains(word_bias);
    if (start) settings_.load_weights(*start, parameters);
    const std::string architecture =
        family_of(config).architecture(has_next_sentences(config) ? "PreTraining" : "MaskedLM");
    models::SavedModel saved{
        config, tokenizer, {.architecture = architecture}, {}, start ? start->other_settings : ""};
    save_at_end(saved, parameters);
    start.reset();

    settings_.say(fmt::format(
        "The {} recipe: {} layers of width {}, a vocabulary of {}, {} parameters; {} examples in a pass",
        recipe_.is_modern() ? "modern" : "classic", config.layers, config.width, config.vocabulary_size,
        parameters.count(), train->size()));
    const auto trend = std::make_shared<Trend>();
    if (settings_.decide(decision::kKeepsBest, true) && validation) keep_best(trend);
    const ReviewSample sample(unseen ? *unseen : *train, tokenizer);
    if (output_.is_finished()) {
      expect_same_run(settings_.trainer(), optimizer, *train, validation.get());
      return repeat(sample);
    }
    const std::vector<float> frequencies =
        log_frequencies(*train, tokenizer.special(), config.vocabulary_size);
    // Left to learn them, a new head spends its first few hundred steps on nothing else.
    if (recipe_.is_modern() && has_new_head && parameters.contains(word_bias))
      parameters.set(word_bias, frequencies);

    const std::vector<fs::path> quoted_files =
        expand_paths((validation_ && unseen ? options_.validation : options_.input).paths);
    PretrainingReview review{.held_out = unseen != nullptr,
                             .same_documents = splits_documents,
                             .frequency_loss = sample.loss_of(frequencies)};
    if (const auto scores = has_new_head ? std::nullopt : score(model, sample, false))
      review.starting_loss = scores->at("mlm_loss");

    expect_whole_warmup(settings_.options(), train->size());
    const Trainer trainer(settings_.trainer());
    const std::stop_token& stop = options_.training.stop;
    Result result = validation ? trainer.fit(model, optimizer, *train, *validation, stop)
                               : trainer.fit(model, optimizer, *train, stop);
    if (result.status == Status::interrupted) return result;

    const std::optional<MetricValues> scores = score(model, sample, trainer.options().handle_signals);
    if (!scores) {
      if (result.info.rank == 0 && is_complete(result)) output_.finish(ReviewedResult{result}.text());
      return result;
    }
    review.loss = scores->at("mlm_loss");
    review.accuracy = scores->at("mlm_accuracy");
    std::vector<std::string> warnings;
    if (result.status == Status::finished) {
      warnings = warnings_of(review, {.is_modern = recipe_.is_modern(),
                                      .is_trained = is_trained,
                                      .vocabulary_size = config.vocabulary_size,
                                      .passes = result.step * trainer.options().batch_size / train->size(),
                                      .best_step = result.best ? result.best->step : result.step,
                                      .rise = trend->rise()});
    }
    warn(options_.training, warnings);
    if (result.info.rank != 0) return result;
    saved.weights = parameters.get_all();
    review.examples = sample.filled_by(saved);
    if (const fs::path& output = trainer.options().output; !output.empty())
      write_report(output, {report_section(review)}, quoted_files);
    if (is_complete(result)) output_.finish(ReviewedResult{result, review, warnings}.text());
    if (options_.on_review) options_.on_review(review);
    return result;
  }

 private:
  // Saves `model` with the values of `parameters` whenever the run ends without an error.
  void save_at_end(const models::SavedModel& model, const Parameters& parameters) {
    const auto save = [this, model, &parameters](const Result& result) {
      models::SavedModel trained = model;
      trained.weights = parameters.get_all();
      is_complete(result) ? output_.save(trained) : output_.save_unfinished(trained, stopped_at(result));
      const fs::path folder = is_complete(result) ? output_.model_folder() : output_.unfinished_folder();
      if (vocabulary_sources_.empty() || output_.model_folder().empty()) return;
      for (const fs::path& file : models::model_files(folder)) limit_access(file, vocabulary_sources_);
    };
    auto& callbacks = settings_.trainer().callbacks;
    callbacks.insert(callbacks.begin(), {output_.callback(), when_run_ends(save)});
  }

  // The result of a finished run. Its model fills in the examples again, unless it has been changed.
  Result repeat(const ReviewSample& sample) {
    auto [result, review, warnings] = ReviewedResult::read(output_.repeat());
    if (const Workers* workers = settings_.trainer().workers) result.info.rank = workers->rank();
    warn(options_.training, warnings);
    if (result.info.rank != 0 || !review || !options_.on_review) return result;
    if (output_.has_final_model())
      review->examples = sample.filled_by(models::SavedModel::load(output_.model_folder()));
    options_.on_review(*review);
    return result;
  }

  // For work that fills the cache. A mounted bucket has no locks by which workers could take turns.
  void with_one_writer(const std::function<void()>& work) {
    const TrainerOptions& run = settings_.trainer();
    if (cache_.empty()) return work();
    Trainer({.accelerator = run.accelerator,
             .workers = run.workers,
             .precision = run.precision,
             .output = run.output})
        .prepare(work);
  }

  DividedExamples read_examples(const Tokenizer& tokenizer, const models::Config& config,
                                const ExampleOptions& examples) {
    const auto share_for = [&](std::int64_t tokens) {
      return settings_.resolve(decision::kHeldOutShare, options_.validation_fraction,
                               usual_held_out_share(tokens));
    };
    const Division division{share_for, settings_.trainer().batch_size, validation_ ? &*validation_ : nullptr};
    DividedExamples read;
    with_one_writer([&] { read = input_.divided(tokenizer, config, examples, cache_, division); });
    if (!read.validation && options_.validation_fraction.value_or(0) > 0) {
      refuse(
          "the corpus has too few sentences to hold out {} of it; give more text, or leave out "
          "`validation_fraction`",
          *options_.validation_fraction);
    }
    if (read.unseen != read.validation) {
      warn(options_.training,
           {"`validation` has text that is in `input` too, so val_loss is too low and may keep an overfitted "
            "model. The review at the end does not count that text as held out"});
    }
    return read;
  }

  // The length of the run depends on the corpus, and the rate and the dropout on that length.
  Optimizer settle_training(models::Config& config, bool is_trained, const PretrainingData& train,
                            const ExampleOptions& examples) {
    constexpr std::int64_t kValidations = 20;
    TrainerOptions& trainer = settings_.trainer();
    trainer.drop_last = true;
    std::ranges::copy(recipe_.groups(is_trained), std::back_inserter(trainer.update.groups));
    const std::int64_t batch_size = std::max<std::int64_t>(trainer.batch_size, 1);
    RunSize size{.tokens_per_step =
                     batch_size * (input_.is_records() ? longest_of(train) : examples.sequence_length)};
    size.steps =
        recipe_.steps(train.size(), batch_size, size.tokens_per_step, count_weights(config), is_trained);
    settings_.resolve_recipe(recipe_.training(config, is_trained, size));
    size.steps =
        trainer.max_steps > 0 ? trainer.max_steps : trainer.max_epochs * divide_up(train.size(), batch_size);
    if (trainer.validate_every == 0)
      trainer.validate_every = std::clamp<std::int64_t>(divide_up(size.steps, kValidations), 20, 1000);
    size.passes = size.steps * batch_size / train.size();
    const Recipe defaults =
        recipe_.training(config, is_trained, size, options_.training.recipe.learning_rate);
    settings_.resolve_dropout(config, defaults.dropout);
    return settings_.resolve_recipe(defaults);
  }

  void keep_best(const std::shared_ptr<Trend>& trend) {
    TrainerOptions& trainer = settings_.trainer();
    trainer.callbacks.push_back(trend);
    if (trainer.monitor) return;
    trainer.monitor = Monitor{"val_loss"};
    trainer.restore_best = true;
  }

  // On the run's hardware, and with none of its callbacks. It takes as long as a few steps, and gives nothing
  // if it is interrupted.
  std::optional<MetricValues> score(const PretrainingModel& model, const Dataset& sample,
                                    bool handle_signals) {
    const TrainerOptions& run = settings_.trainer();
    const Trainer trainer({.batch_size = run.batch_size,
                           .update = {.accumulate = run.update.accumulate},
                           .accelerator = run.accelerator,
                           .workers = run.workers,
                           .precision = run.precision,
                           .handle_signals = handle_signals,
                           .on_warning = [](const std::string& /*told_by_the_run*/) {}});
    const Result result = trainer.validate(model, sample, options_.training.stop);
    return result.status == Status::interrupted ? std::nullopt : std::optional(result.metrics);
  }

  models::Config new_model() {
    models::Config config = recipe_.new_model(settings_.resolve(options_, &PretrainOptions::model_size));
    config.initializer_range = settings_.decide(decision::kInitializerRange, config.initializer_range);
    // It gets as many positions as its sequences have.
    const int length = options_.training.recipe.sequence_length.value_or(
        settings_.earlier<int>(option_of(&Recipe::sequence_length).flag).value_or(0));
    config.max_positions = std::clamp(length, config.max_positions, models::kMostPositions);
    return config;
  }

  std::optional<models::SavedModel> starting_model() {
    if (options_.model.empty()) return std::nullopt;
    if (options_.model_size) refuse("give `model_size` or `model`, not both");
    models::SavedModel start = settings_.load_start(options_.model);
    remove_mean_head(start);
    return start;
  }

  ExampleOptions resolve_examples(const models::Config& config) {
    const auto negated = [](std::optional<bool> value) {
      return value ? std::optional(!*value) : std::nullopt;
    };
    const ExampleOptions defaults = recipe_.examples(config);
    const ExampleOptions examples{
        .sequence_length = settings_.resolve_sequence_length(defaults.sequence_length, config),
        .next_sentence = !settings_.resolve(option_of(&PretrainOptions::next_sentence).flag,
                                            negated(options_.next_sentence), !defaults.next_sentence),
        .mask_rate = settings_.resolve(options_, &PretrainOptions::mask_rate, defaults.mask_rate),
        .whole_words = settings_.resolve(options_, &PretrainOptions::whole_words, defaults.whole_words),
        .short_rate = settings_.resolve(options_, &PretrainOptions::short_rate, defaults.short_rate),
        .always_mask = settings_.resolve(options_, &PretrainOptions::always_mask, defaults.always_mask)};
    examples.check();
    if (input_.is_records())
      settings_.say("TFRecords bring their own lengths and masks, which are used as they are");
    return examples;
  }

  Tokenizer resolve_tokenizer(const std::optional<Tokenizer>& of_model) {
    Tokenizer tokenizer = choose_tokenizer(of_model);
    settings_.fix(kVocabularySetting, fingerprint_of(tokenizer.vocabulary()));
    settings_.fix(option_of(&PretrainOptions::cased).flag, tokenizer.options().cased);
    return tokenizer;
  }

  Tokenizer choose_tokenizer(const std::optional<Tokenizer>& of_model) {
    const std::optional<Tokenizer> known = of_model ? of_model : input_.own_tokenizer();
    if (options_.vocabulary_size && (known || !options_.vocabulary.empty())) {
      refuse("`vocabulary_size` is for a vocabulary that is trained, and this run has one already");
    }
    if (known) {
      models::expect_agreement(
          *known, of_model ? "the model " + options_.model : "the store " + joined(options_.input.paths),
          options_.vocabulary, options_.cased);
      return *known;
    }
    const bool cased = settings_.resolve(options_, &PretrainOptions::cased, needs_cased_vocabulary());
    if (!options_.vocabulary.empty()) return Tokenizer::load(options_.vocabulary, cased);
    if (input_.is_records())
      refuse("TFRecords hold only ids; name the vocabulary that made them with `vocabulary`");
    vocabulary_sources_ = expand_paths(options_.input.paths);
    return Tokenizer(trained_vocabulary(cased), {.cased = cased});
  }

  bool needs_cased_vocabulary() {
    const bool is_open = settings_.is_new() && !options_.cased && options_.vocabulary.empty();
    if (!is_open || input_.is_records() || !text::needs_marks(input_.corpus())) return false;
    settings_.say(
        "The vocabulary will be cased, as an uncased one would strip this text's vowel signs or tones");
    return true;
  }

  // It is kept beside the token stores, so that a resume need not train it again.
  Vocabulary trained_vocabulary(bool cased) {
    const auto place = [&](const std::string& fingerprint) {
      return cache_ / ("vocab-" + fingerprint + ".txt");
    };
    const std::int32_t size = settings_.resolve(options_, &PretrainOptions::vocabulary_size);
    const bool suits_corpus = settings_.decide(decision::kVocabularySuits, !options_.vocabulary_size);
    const auto earlier = settings_.earlier<std::string>(kVocabularySetting);
    if (earlier && earlier->find('/') == std::string::npos && is_present(place(*earlier)))
      return Vocabulary::load(place(*earlier));

    settings_.say("No `vocabulary` was given: training a vocabulary");
    Vocabulary vocabulary = train_vocabulary(
        input_.corpus(), {.size = size, .tokenizer = {.cased = cased}, .suits_corpus = suits_corpus});
    with_one_writer([&, file = place(fingerprint_of(vocabulary))] {
      if (cache_.empty() || is_present(file)) return;
      make_folder(cache_);
      vocabulary.save(file);
      limit_access(file, vocabulary_sources_);
    });
    return vocabulary;
  }

  const PretrainOptions& options_;
  RunSettings settings_;
  RunOutput output_;
  CorpusSource input_;
  PretrainingRecipe recipe_;
  std::optional<CorpusSource> validation_;
  fs::path cache_;
  // A vocabulary that is trained shows the words of these files, and so does the model that has it.
  std::vector<fs::path> vocabulary_sources_;
};

}  // namespace

Result pretrain(const PretrainOptions& options) { return Pretraining(options).run(); }

Result evaluate_corpus(const models::SavedModel& model, const Corpus& corpus, ExampleOptions examples,
                       const TrainerOptions& trainer, const fs::path& cache) {
  expect_word_head(model);
  models::expect_length(examples.sequence_length, model.config);
  if (!has_next_sentence_head(model)) examples.next_sentence = false;
  Parameters parameters;
  const PretrainingModel network(parameters.root(), model.config);
  load_whole_encoder(model, parameters);
  const auto data = CorpusSource(as_part_of_run(corpus, {.trainer = trainer}))
                        .examples(model.tokenizer, model.config, examples, Drawing::fixed, cache);
  return Trainer(trainer).validate(network, *data, corpus.stop);
}

}  // namespace levin::tasks
