// Uses each public header of release 0.1 outside levin/bert. It writes into the working folder.

#include <fstream>
#include <iostream>
#include <sstream>

#include "levin/accelerator.hpp"
#include "levin/array.hpp"
#include "levin/callback.hpp"
#include "levin/callbacks.hpp"
#include "levin/corpus.hpp"
#include "levin/data.hpp"
#include "levin/environment.hpp"
#include "levin/error.hpp"
#include "levin/layers.hpp"
#include "levin/levin.hpp"
#include "levin/model.hpp"
#include "levin/ops.hpp"
#include "levin/optimizers.hpp"
#include "levin/parameters.hpp"
#include "levin/plan.hpp"
#include "levin/precision.hpp"
#include "levin/report.hpp"
#include "levin/run.hpp"
#include "levin/tensor.hpp"
#include "levin/token_store.hpp"
#include "levin/tokenizer.hpp"
#include "levin/trainer.hpp"
#include "levin/version.hpp"
#include "levin/workers.hpp"

using namespace levin;

namespace {

void check(bool holds, const std::string& what) {
  if (!holds) throw Error(what + " has changed");
}

// A program's own names, which `using namespace levin` must not make ambiguous.
struct Config {};
struct Text {};
struct Recipe {};

struct RowCount : Metric {
  std::int64_t rows = 0;

  void update(std::span<const Array> arrays) override { rows += arrays[0].shape()[0]; }
  void merge(const Metric& other) override { rows += dynamic_cast<const RowCount&>(other).rows; }
  MetricValues compute() const override { return {{"rows", static_cast<double>(rows)}}; }
};

struct Classifier {
  Scope scope;
  Config config;
  Text text;
  Recipe recipe;
  Embedding words{scope / "words", 8, 4, Init::truncated_normal(0.02)};
  SelfAttention mix{scope / 0, 4, {.heads = 2, .causal = true, .dropout = 0.1, .init = Init::uniform(0.1)}};
  LayerNorm norm{scope / "norm", 4, 1e-5};
  Linear head{scope / "head", 4, 2, {.init = Init::zeros(), .bias = true}};

  Tensor states(const Step& step, const Batch& batch) const {
    return norm(mix(step, words(batch["ids"]) + words(batch.positions()), batch.segments()));
  }
  Tensor forward(Step& step, const Batch& batch) const {
    const Tensor x = states(step, batch);
    return head(dropout(step, scope / "dropout", batch.first_tokens(x) + batch.mean_over_tokens(x), 0.1));
  }
  Loss loss(Step& step, const Batch& batch) const {
    const Tensor logits = forward(step, batch);
    step.log("accuracy", mean(equal(argmax(logits), batch["label"]), Tensor(batch.has("label"))));
    step.track("count", RowCount(), {logits});
    const LossAndPrediction word =
        linear_cross_entropy(batch.at_targets(states(step, batch)), words.weight, {}, batch["word"]);
    return mean(cross_entropy(logits, batch["label"])) + 0.5 * mean(word.loss);
  }
};

struct Counter : Callback {
  int steps = 0;

  bool runs_on_every_worker() const override { return false; }
  void setup(Run& run) override { run.say(run.state().info.description); }
  void teardown() override {}
  void on_start(Run& run) override { run.time_operations({}); }
  void on_end(Run& run, const Result& /*result*/) override { check(!run.weights().empty(), "Run::weights"); }
  void on_exception(Run& /*run*/, const std::exception_ptr& /*error*/) override {}
  void on_epoch_start(Run& /*run*/) override {}
  void on_epoch_end(Run& run) override { run.request_checkpoint(); }
  void on_step_start(Run& /*run*/) override {}
  void on_step_end(Run& run) override {
    if (++steps == 3) run.request_stop(Status::finished);
  }
  void on_validation_start(Run& /*run*/) override {}
  void on_validation_end(Run& /*run*/, const MetricValues& /*metrics*/) override {}
  void on_evaluation_batch(Run& /*run*/) override {}
  void on_log(Run& /*run*/, const MetricValues& /*row*/) override {}
  void on_checkpoint(Run& /*run*/) override {}
  void on_message(const std::string& /*message*/) override {}
  std::string state_name() const override { return "counter"; }
  std::string save_state() const override { return std::to_string(steps); }
  void load_state(const std::string& state) override { steps = std::stoi(state); }
};

Example example_of(int label) {
  return {.values = {{"label", label}},
          .tokens = {{"ids", std::vector{1, 2 + label, 4}}},
          .target_positions = {1},
          .targets = {{"word", std::vector{label}}}};
}

void use_arrays_and_operations() {
  Array array(std::vector{1.0F, 2.0F, 3.0F, 4.0F}, {2, 2});
  array.mutable_values<float>()[0] = 5;
  check(array.at(0) == 5 && array.reshape({4}).cast(DType::bf16).bytes().size() == 8, "Array");
  check(Array(2).item() == 2 && size_of(dtype_of<float>) == 4 && element_count(array.shape()) == 4, "DType");

  const Tensor x = constant(array);
  const Tensor row = full({2}, 1);
  const Tensor flags = (is_finite(x) & (x < 1.0)) | (logical_not(x <= 1.0) ^ (x > 1.0) ^ (x >= 1.0));
  for (const Tensor& y :
       {-x / x * x - x, maximum(x, minimum(x, clamp(x, 0, 1))), abs(square(sqrt(exp(log(sin(cos(x))))))),
        tanh(erf(sigmoid(relu(gelu(x))))), where(flags, stop_gradient(x), cast(flags, DType::f32)),
        reshape(expand_dims(transpose(broadcast_to(row, {2, 2}), {1, 0}), 0), {2, -1}),
        scatter_add(x, arange(2), take(slice(concatenate({x, x}, 0), 0, 1, 3), arange(2))),
        x + sum(x) + sum(x, 0) + sum_of_squares(x) + mean(x, 0) + max(x, 0) + logsumexp(x),
        softmax(log_softmax(matmul(x, linear(x, x, row)))),
        dropout(layer_norm(x, row, row, 1e-5), 0.1, 1U)}) {
    check(y.defined() && y.dtype() == DType::f32 && y.shape() == Shape{2, 2}, "an operation");
  }
  const Tensor tokens = expand_dims(x, 0);
  check(attention(tokens, tokens, tokens, {.heads = 2, .causal = true}).dim(-1) == 2, "attention");
}

void use_the_trainer(const Workers& workers) {
  const ExampleList data({example_of(0), example_of(1), example_of(1), example_of(0)});
  Parameters parameters(7);
  const Classifier model{parameters.root()};
  parameters.freeze("norm");
  std::ostringstream log;
  const Trainer trainer({
      .max_steps = 10,
      .max_epochs = 5,
      .max_time = Seconds(600),
      .batch_size = 2,
      .evaluation_batch_size = 4,
      .shuffle = true,
      .drop_last = false,
      .seed = 1,
      .schedule = cosine_schedule(0.1),
      .update = {.accumulate = 2, .clip_norm = 1, .clip_value = 1, .groups = {{"head", 2, 0}}},
      .accelerator = {.kind = parse_accelerator_kind("cpu"),
                      .strategy = parse_strategy("sharded"),
                      .threads = 1},
      .workers = &workers,
      .precision = precision_named("bf16-true"),
      .validate_every = 1,
      .sanity_batches = 1,
      .limit_train_batches = 2,
      .limit_evaluation_batches = 1,
      .trial_run = false,
      .monitor = Monitor{"val_loss", Goal::minimize},
      .restore_best = true,
      .log_every = 1,
      .stop_on_non_finite = true,
      .output = "run",
      .checkpoints = {.every_steps = 2, .keep = 1},
      .start_over = true,
      .record = {.title = "mine", .fixed = {{"size", std::int64_t{4}}}, .changeable = {{"note", 0.5}}},
      .handle_signals = true,
      .callbacks = {std::make_shared<Counter>(), show_progress(log, ProgressStyle::lines),
                    show_model_summary(log, 1), stop_early({.patience = 9, .min_delta = 0}), profile(log)},
  });
  const Result result = trainer.fit(model, LAMB{.learning_rate = 1e-2}, data, data, std::stop_token());
  check(to_string(result.status) == "finished" && result.step == 3 && result.best, "fit");
  check(read_record("run")->title == "mine" && parameters.load(*latest_weights("run")).unused.empty(),
        "a run");
  write_report("run", {{.title = "More", .text = "", .header = {"a"}, .rows = {{"1"}}, .shaded = true}});

  const Trainer plain;
  check(plain.validate(model, data).metrics.at("rows") == 4 && plain.test(model, data).examples == 4, "test");
  std::int64_t last = 0;
  plain.predict(model, data, [&](std::int64_t index, const Prediction& /*prediction*/) { last = index; });
  check(last == 3, "predict");
}

void use_a_loop_and_a_plan() {
  const std::vector batch{example_of(0), example_of(1)};
  Parameters parameters;
  const Classifier model{parameters.root()};
  for (const Optimizer& optimizer : {Optimizer(SGD{.momentum = 0.9, .nesterov = true}), Optimizer(Adam{}),
                                     Optimizer(AdamW{.beta1 = 0.9, .beta2 = 0.99, .weight_decay = 0.1})}) {
    TrainingStep step(model, optimizer, {.seed = 1}, {.clip_norm = 1});
    step(batch, linear_schedule()(0, 2) * constant_schedule()(0, 2));
    check(step.metrics().contains("loss") && step.evaluate(batch).contains("accuracy"), "TrainingStep");
    check(!step.first_skipped_step() && step.info().workers == 1, "RunInfo");
    step.close();
  }
  parameters.set("head.bias", parameters.get("head.bias"));
  parameters.save("weights.safetensors");
  check(parameters.set_all(parameters.get_all()).newly_made.empty() && parameters.count() == 110,
        "Parameters");
  check(Predictor(model)(batch[0])[0].shape() == Shape{2}, "Predictor");

  const Plan plan = plan_training(model, AdamW{}, batch[0], 2, {.target = "", .search = false});
  check(plan.fits() && plan.parameters == 110 && plan.memory.weights == 440, "plan_training");
}

void use_text() {
  std::ofstream("corpus.txt") << "The cat sat. The cat ran.\n\nA dog sat. A dog ran.\n";
  const Corpus corpus{.paths = {"corpus.txt"},
                      .form = parse_corpus_form("plain"),
                      .text_field = "text",
                      .encoding = "latin-1",
                      .skip_bad_lines = false,
                      .threads = 1,
                      .on_progress = [](const CorpusProgress& /*progress*/) {}};
  check(expand_paths(corpus.paths).size() == 1 && split_sentences("It is. So be it.").size() == 2, "Corpus");
  check(split_corpus(corpus, "sentences", 1).sentences == 4, "split_corpus");
  train_vocabulary(corpus, {.size = 100, .tokenizer = {.cased = false}, .reserved_tokens = {}})
      .save("vocab.txt");

  const Tokenizer tokenizer = Tokenizer::load("vocab.txt", false);
  check(tokenizer.decode(tokenizer.encode("The cat")) == "the cat", "Tokenizer");
  check(tokenizer.encode_query("[MASK]") == std::vector{tokenizer.special().mask}, "encode_query");
  check(Vocabulary::load("vocab.txt").find("[CLS]") == tokenizer.special().cls, "Vocabulary");
  std::string tokens;
  tokenize_lines(tokenizer, "corpus.txt", [&](std::string_view part) { tokens += part; },
                 {.as_tokens = true});
  check(tokens.find("cat") != std::string::npos, "tokenize_lines");

  const TokenStore store = TokenStore::prepare(corpus, tokenizer, "store");
  check(TokenStore::exists("store") && TokenStore("store").fingerprint() == store.fingerprint(),
        "TokenStore");
  check(TokenStore::open_or_prepare(corpus, tokenizer, "cache").document(1).begin == 2,
        "a store's documents");
}

}  // namespace

int main(int argc, char** argv) {
  const ScopedEnvironment variable("LEVIN_ACCELERATOR", "cpu");
  Workers workers(argc, argv, 0, std::chrono::seconds(60));
  check(!version().empty() && survey_devices().selected == AcceleratorKind::cpu, "survey_devices");
  use_arrays_and_operations();
  use_the_trainer(workers);
  use_a_loop_and_a_plan();
  use_text();
  workers.finish();
  std::cout << "unchanged\n";
}
