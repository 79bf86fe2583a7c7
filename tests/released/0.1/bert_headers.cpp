// Uses each header of release 0.1 in levin/bert. Its working folder is a copy of tests/fixtures.

#include <iostream>

#include "levin/bert/config.hpp"
#include "levin/bert/examples.hpp"
#include "levin/bert/fill_mask.hpp"
#include "levin/bert/folder.hpp"
#include "levin/bert/hub.hpp"
#include "levin/bert/inference.hpp"
#include "levin/bert/model.hpp"
#include "levin/bert/plan.hpp"
#include "levin/bert/pretrain.hpp"
#include "levin/bert/tasks.hpp"
#include "levin/bert/training.hpp"
#include "levin/error.hpp"

namespace {

using namespace levin::bert;

void check(bool holds, const std::string& what) {
  if (!holds) throw levin::Error(what + " has changed");
}

struct OwnHead {
  Encoder encoder;
  Pooler pooler;

  levin::Tensor forward(levin::Step& step, const levin::Batch& batch) const {
    return pooler(batch, encoder(step, batch));
  }
};

struct OneText : PretrainingData {
  OneText() : PretrainingData(false) {}

  std::int64_t size() const override { return 1; }
  MaskedText text(std::int64_t /*index*/, const levin::Pass& /*pass*/) const override {
    return {.ids = {2, 4, 3},
            .types = {0, 0, 0},
            .positions = {1},
            .targets = {6},
            .next_sentence = NextSentence::no_pair};
  }
};

void use_models(const SavedModel& saved) {
  constexpr Config kBase{.vocabulary_size = 30522,
                         .layers = 12,
                         .width = 768,
                         .heads = 12,
                         .inner_width = 3072,
                         .max_positions = 512,
                         .token_types = 2,
                         .dropout = 0.1,
                         .attention_dropout = 0.1,
                         .layer_norm_epsilon = 1e-12,
                         .initializer_range = 0.02};
  kBase.check();
  check(Config::of_size("base", 30522) == kBase && load_config("bert") == saved.config, "Config");
  check(load_tokenizer("bert").fingerprint() == saved.tokenizer.fingerprint(), "load_tokenizer");
  check(HeadInfo().architecture == "BertForPreTraining", "HeadInfo");

  levin::Parameters parameters;
  const OwnHead own{{parameters.root() / "bert", saved.config}, {parameters.root() / "bert", saved.config}};
  const MaskedWordModel words(parameters.root(), saved.config);
  const PretrainingModel both(parameters.root(), saved.config);
  check(describe(saved.load_into(parameters)).empty(), "load_into");
  check(own.encoder.word_embeddings().dim(1) == saved.config.width, "word_embeddings");

  const std::vector ids = saved.tokenizer.encode("a b");
  check(levin::Predictor(own)(make_example(saved.tokenizer.special(), ids, ids))[0].size() ==
            saved.config.width,
        "Encoder");
  check(levin::Trainer().validate(words, OneText()).metrics.contains("mlm_accuracy"), "MaskedWordModel");
  check(levin::Predictor(both)(OneText().get(0, {})).size() == 2, "PretrainingModel");
  SavedModel{saved.config, saved.tokenizer, saved.head, parameters.get_all()}.save("saved");

  try {
    download_model("not a name", {.retries = 0, .on_progress = [](const DownloadProgress& /*progress*/) {}});
    check(false, "download_model");
  } catch (const levin::InputError&) {
    check(find_model("saved", DownloadOptions()) == "saved", "find_model");
  }
}

void use_pretraining(const SavedModel& saved) {
  const levin::Corpus corpus{.paths = {"letters.txt"}};
  const ExampleOptions options{.sequence_length = 16,
                               .next_sentence = true,
                               .mask_rate = 0.15,
                               .whole_words = false,
                               .short_rate = 0.1};
  options.check();
  const auto examples = examples_of(corpus, saved.tokenizer, options, "cache");
  check(describe(examples->text(0, {}), saved.tokenizer).starts_with("[CLS]"), "describe");
  check(write_tfrecords(*examples, options, 2, 0, "examples.tfrecord") == 2 * examples->size(), "TFRecords");
  const auto store = levin::TokenStore::open_or_prepare(corpus, saved.tokenizer, "cache");
  check(examples_of(store, options, Drawing::fixed)->size() == examples->size(), "examples_of");
  check(plan_pretraining(PretrainingStep{saved.config, options, 2, "adamw"}).fits(), "plan_pretraining");

  const TrainingOptions training{.recipe = Recipe{.steps = 2,
                                                  .batch_size = 2,
                                                  .sequence_length = 16,
                                                  .learning_rate = 1e-3,
                                                  .optimizer = "lamb",
                                                  .schedule = "cosine",
                                                  .warmup = 1,
                                                  .weight_decay = 0,
                                                  .clip_norm = 1,
                                                  .dropout = 0,
                                                  .seed = 1},
                                 .trainer = {.output = "pretrained"},
                                 .model_folder = "pretrained/model",
                                 .on_message = [](const std::string& /*line*/) {}};
  const PretrainOptions run{.input = corpus,
                            .validation = corpus,
                            .cache = "cache",
                            .model = "bert",
                            .cased = false,
                            .next_sentence = true,
                            .mask_rate = 0.2,
                            .whole_words = true,
                            .short_rate = 0,
                            .training = training};
  check(pretrain(run).step == 2, "pretrain");
  check(evaluate_corpus(saved, corpus, options).metrics.contains("nsp_loss"), "evaluate_corpus");
  const Guess guess = MaskFiller(saved)("a [MASK]", 1)[0][0];
  check(saved.tokenizer.vocabulary().token(guess.id) == guess.token && guess.score > 0, "MaskFiller");
}

void use_tasks(const SavedModel& saved) {
  const TableFormat format{.text_columns = {"text"},
                           .label_column = "label",
                           .header = true,
                           .encoding = "auto",
                           .skip_bad_rows = false};
  const FinetuneResult result = finetune(FinetuneOptions{
      .model = "bert",
      .glue = GlueTask(),
      .submission = false,
      .train = "letters.csv",
      .validation = "letters.csv",
      .format = format,
      .regression = false,
      .rates = {1e-3, 1e-2},
      .training = {.recipe = {.epochs = 1, .sequence_length = 16}, .trainer = {.output = "tuned"}}});
  const Trial& trial = result.search.at(1);
  check(trial.learning_rate == 1e-2 && trial.best && result.metric == "val_macro_f1", "finetune");
  check(result.validation->examples > 0 && result.truncated + result.skipped == 0, "FinetuneResult");

  const SavedModel tuned = SavedModel::load(result.model_folder);
  const Classifier classifier(tuned, InferenceOptions{.run = {}, .sequence_length = 16, .batch_size = 4});
  const Answer answer = classifier(Text{"a b c", std::nullopt});
  check(Classifier::accepts(tuned) && !classifier.is_regression() && !answer.truncated, "Classifier");
  check(answer.scores.size() == classifier.head().labels.size() && classifier.options().batch_size == 4,
        "Answer");

  const std::vector<std::filesystem::path> tables{"letters.csv"};
  const Evaluation evaluation = evaluate(classifier, tables, format);
  const ClassFigures& first = evaluation.classes.at(0);
  check(first.name == "early" && evaluation.confusion.size() == 2 && evaluation.metrics.contains("f1"),
        "evaluate");
  std::int64_t answers = 0;
  predict(
      classifier, tables[0], [&](std::span<const Answer> batch) { answers += std::ssize(batch); }, format);
  check(answers == evaluation.examples, "predict");
  write_predictions(classifier, tables[0], "labelled.csv", format);

  const Embedder embedder(saved, Pooling::cls);
  std::vector<TextVector> vectors = embedder(std::vector<Text>{{"a b"}});
  embedder.embed_lines(
      "letters.csv", [&](std::span<const TextVector> batch) { vectors.push_back(batch[0]); }, "auto");
  check(vectors.size() > 1 && std::ssize(vectors[0].values) == saved.config.width, "Embedder");
}

}  // namespace

int main() {
  const SavedModel saved = SavedModel::load("bert");
  use_models(saved);
  use_pretraining(saved);
  use_tasks(saved);
  std::cout << "unchanged\n";
}
