#include "check/training.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/random.hpp"
#include "levin/tasks/pretraining.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "levin/trainer.hpp"
#include "tasks/driver/run_settings.hpp"

namespace levin::check {
namespace {

constexpr int kSteps = 6;
constexpr int kBatch = 8;
constexpr int kLength = 128;
constexpr std::int32_t kSmallVocabulary = 1000;
const UpdateOptions kUpdate{.clip_norm = 1};

// With `is_ragged`, half of the texts share rows, and leave padding in them.
std::vector<Example> random_texts(const tasks::PretrainingStep& recipe, int count, bool is_ragged) {
  std::uint64_t draws = 0;
  const auto words = [&](int length) {
    std::vector<std::int32_t> ids(length);
    for (std::int32_t& id : ids)
      id = static_cast<std::int32_t>(random::draw64(1, draws++) % recipe.config.vocabulary_size);
    return Array(ids);
  };
  std::vector<Example> texts(count);
  for (int i = 0; i < count; ++i) {
    const int length = is_ragged && i % 2 == 1 ? kLength / 4 + 5 * i : kLength;
    Example& text = texts[i];
    for (int position = 1; position < length; position += 7) text.target_positions.push_back(position);
    text.tokens = {{"input_ids", words(length)}, {"token_type_ids", std::vector<std::int32_t>(length)}};
    text.targets = {{"labels", words(static_cast<int>(text.target_positions.size()))}};
    if (recipe.examples.next_sentence) text.values = {{"next_sentence_label", i % 2}};
  }
  return texts;
}

struct Subject {
  Subject(std::string_view name, std::string_view size, std::int32_t vocabulary_size)
      : recipe(tasks::PretrainingStep::of_recipe(name, size, vocabulary_size)),
        model(parameters.root(), recipe.config),
        optimizer(tasks::optimizer_named(recipe.optimizer, 1e-3, 0.01)) {}

  tasks::PretrainingStep recipe;
  Parameters parameters;
  tasks::PretrainingModel model;
  Optimizer optimizer;
};

// On one batch again and again, so that the loss falls only if the gradients and the update are right.
std::vector<double> losses_of(std::string_view recipe, const RunOptions& run) {
  const Subject subject(recipe, "tiny", kSmallVocabulary);
  const std::vector<Example> batch = random_texts(subject.recipe, kBatch, true);
  TrainingStep step(subject.model, subject.optimizer, run, kUpdate);
  std::vector<double> losses(kSteps);
  for (double& loss : losses) {
    step(batch);
    loss = step.metrics().at("loss");
  }
  step.close();
  return losses;
}

struct StopHalfway final : Callback {
  void on_step_end(Run& run) override {
    if (run.state().step == kSteps / 2) run.request_stop(Status::interrupted);
  }
};

std::uint64_t weights_after(std::string_view recipe, const TrainerOptions& options) {
  const Subject subject(recipe, "tiny", kSmallVocabulary);
  Trainer(options).fit(subject.model, subject.optimizer,
                       ExampleList(random_texts(subject.recipe, kBatch, true)));
  return fingerprint_of(subject.parameters.get_all());
}

}  // namespace

std::string compare_with_cpu(std::string_view recipe, const RunOptions& run) {
  const TypePolicy types = run.precision->types();
  const double tolerance = types.products == DType::f32 ? 1e-3 : 2e-2;
  const std::vector<double> losses = losses_of(recipe, run);
  const std::vector<double> expected = losses_of(
      recipe, {.accelerator = {.kind = AcceleratorKind::cpu, .threads = 1}, .precision = run.precision});
  double furthest = 0;
  for (int step = 0; step < kSteps; ++step) {
    const double gap = std::abs(losses[step] - expected[step]);
    if (!(gap <= tolerance))
      fail("the loss of step {} is {:.5f}, and {:.5f} on the CPU", step + 1, losses[step], expected[step]);
    furthest = std::max(furthest, gap);
  }
  return fmt::format("{} losses from {:.3f} to {:.3f}, within {:.1g} of the CPU's", kSteps, losses.front(),
                     losses.back(), furthest);
}

std::string stop_and_resume(std::string_view recipe, const RunOptions& run,
                            const std::filesystem::path& folder) {
  TrainerOptions options{.max_steps = kSteps,
                         .batch_size = kBatch,
                         .shuffle = false,
                         .update = kUpdate,
                         .accelerator = run.accelerator,
                         .precision = run.precision};
  options.accelerator.deterministic = true;
  const std::uint64_t unbroken = weights_after(recipe, options);
  const std::int64_t compiled = programs_compiled();
  options.output = folder;
  options.callbacks = {std::make_shared<StopHalfway>()};
  if (weights_after(recipe, options) == unbroken) fail("the steps after the stop change no weight");
  options.callbacks.clear();
  if (weights_after(recipe, options) != unbroken) fail("the weights differ from those of an unbroken run");
  return programs_compiled() == compiled ? "the same bytes, and nothing compiled again"
                                         : "the same bytes, but the plugin's programs could not be kept";
}

std::string time_step(std::string_view model_size, int sequences, const RunOptions& run) {
  using Clock = std::chrono::steady_clock;
  constexpr int kInRound = 5;
  const Subject subject("classic", model_size, models::Config().vocabulary_size);
  const std::vector<Example> batch = random_texts(subject.recipe, sequences, false);
  TrainingStep step(subject.model, subject.optimizer, run, kUpdate);
  const auto seconds_for = [&](int steps) {
    const auto start = Clock::now();
    for (int i = 0; i < steps; ++i) step(batch, 0.1);
    if (!std::isfinite(step.metrics().at("loss"))) fail("the loss is not finite");
    return Seconds(Clock::now() - start).count() / steps;
  };
  const double first = seconds_for(1);
  const double seconds = std::min(seconds_for(kInRound), seconds_for(kInRound));
  return fmt::format(
      "BERT-{}, {} x {} tokens in {}: {:.1f} ms, or {:.0f} tokens a second; the first took {:.1f} s",
      model_size, sequences, kLength, step.info().precision, 1000 * seconds, sequences * kLength / seconds,
      first);
}

}  // namespace levin::check
