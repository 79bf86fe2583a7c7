#include "tasks/distillation/training.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "levin/stored_run.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "models/static.hpp"
#include "tasks/distillation/word_features.hpp"
#include "tasks/driver/row_task.hpp"
#include "tasks/driver/selection.hpp"
#include "tasks/driver/used_words.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kWordFeatures = "teaching.word_features";
constexpr const char* kWordMap = "teaching.word_map";
constexpr double kMapRateFactor = 0.05;  // Each of its weights moves every token.
constexpr double kOwnDropout = 0.15;

struct Course {
  double epochs = 0;
  double rate = 0;
  std::int64_t batch_tokens = 0;
  double last_own_share = 0;  // See `order_of`.
};

// A larger student with layers gets fewer epochs and a lower rate, as it starts nearer to the teacher.
Course course_of(const models::Config& config, bool reads_first_token) {
  if (is_static(config)) return {.epochs = 5, .rate = 1e-2, .batch_tokens = 8192, .last_own_share = 0.95};
  const double weights = config.layers * config.width * (4.0 * config.width + 2.0 * config.inner_width);
  // At the full rate, layers that must gather a text into one token can collapse to one answer for all texts.
  const double caution = reads_first_token ? 0.2 : 1;
  return {.epochs = std::clamp(3.6e6 / weights, 0.7, 3.0),
          .rate = caution * std::min(1.5 / (config.layers * config.width), 2.5e-3),
          .batch_tokens = 1024,
          .last_own_share = 0.5};
}

std::unique_ptr<TaskDataset> examples_for(const models::SavedModel& student, const DistillationTask& task,
                                          const Lessons& lessons) {
  const models::SavedModel reader{student.config, student.tokenizer, student.head};
  return std::make_unique<MadeDataset>(
      std::ssize(lessons.texts), [&task, &lessons, reader](std::int64_t index) {
        return EncodedText{task.example(lessons.texts[index], lessons.targets[index], reader)};
      });
}

// The made texts teach the words, and the user's own which texts matter. So their share rises through the
// run, from what it is among the `examples`.
Selection order_of(const Dataset& examples, std::int64_t own, std::int64_t count, double last_share,
                   std::uint64_t seed) {
  constexpr double kMostRepeats = 30;  // Of a few texts, or the student would learn them by heart.
  const std::int64_t made = examples.size() - own;
  const double first_share = static_cast<double>(own) / static_cast<double>(examples.size());
  last_share = std::max(first_share, std::min(last_share, 2 * kMostRepeats * static_cast<double>(own) /
                                                              static_cast<double>(count)));
  const auto next_among = [&](std::int64_t size, std::int64_t& drawn) {
    const std::int64_t draw = drawn++;
    return random::shuffled_index(random::draw64(seed, draw / size), draw % size, size);
  };
  Selection order;
  std::int64_t own_drawn = 0;
  std::int64_t made_drawn = 0;
  double own_due = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    own_due += std::lerp(first_share, last_share, static_cast<double>(i) / static_cast<double>(count));
    const bool is_own = made == 0 || static_cast<double>(own_drawn) < own_due;
    order.add(examples, is_own ? next_among(own, own_drawn) : own + next_among(made, made_drawn));
  }
  return order;
}

// A static student's rows are, during training, a map of the teacher's `features` plus a part of their own.
DistillationTask::States states_of(Parameters& parameters, const models::Config& config,
                                   const Array& features) {
  const Scope root = parameters.root();
  models::Encoder encoder(encoder_scope(root, config), config);
  if (!is_static(config)) return encoder;
  const Tensor table = root.parameter(kWordFeatures, features.shape(), Init::zeros());
  const Tensor map =
      root.parameter(kWordMap, {config.width, features.shape()[1]}, Init::truncated_normal(0.005));
  parameters.set(kWordFeatures, features);
  parameters.freeze(kWordFeatures);
  return [=](Step& step, const Batch& batch) {
    return dropout(step, root / kTeachingScope, encoder(step, batch), kOwnDropout) +
           linear(take(table, batch["input_ids"]), map);
  };
}

}  // namespace

Result train_student(Student& student, const DistillationTask& task, const Lessons& lessons,
                     TrainerOptions trainer, std::optional<double> epochs, const InferenceOptions& teaching) {
  models::SavedModel& model = student.model;
  task.adopt(student);
  std::unique_ptr<TaskDataset> examples = examples_for(model, task, lessons);
  const UsedWords used(model, {examples.get()});
  examples = used.renumbered(std::move(examples));
  std::optional<WordFeatures> features;
  if (is_static(model.config)) features.emplace(task.body(), used.ids(), teaching);

  // Noise would only keep it from the teacher's answers, of which there are as many as it needs.
  models::Config config = model.config;
  config.dropout = config.attention_dropout = 0;
  config.modern.embedding_dropout.reset();
  Parameters parameters(trainer.seed);
  const Model network =
      task.network(parameters.root(), config, student,
                   states_of(parameters, config, features ? features->rows_of(used.ids()) : Array()));
  model.load_into(parameters);
  if (!features) parameters.freeze(family_of(config).names.word_embeddings);

  const Course course = course_of(config, task.reads_first_token(student));
  const std::int64_t length = lessons.tokens / std::ssize(lessons.texts);
  constexpr std::int64_t kLeastSteps = 100;  // In an epoch, however few the texts.
  trainer.batch_size =
      std::max<std::int64_t>(std::min(course.batch_tokens / length, examples->size() / kLeastSteps), 4);
  trainer.max_steps = std::max<std::int64_t>(
      std::llround(epochs.value_or(course.epochs) * static_cast<double>(examples->size()) /
                   static_cast<double>(trainer.batch_size)),
      1);
  trainer.shuffle = false;
  const Selection order =
      order_of(*examples, static_cast<std::int64_t>(lessons.own), trainer.max_steps * trainer.batch_size,
               course.last_own_share, trainer.seed);
  trainer.schedule = linear_schedule(0.05);
  trainer.update.clip_norm = 1;
  trainer.log_every = std::max<std::int64_t>(trainer.max_steps / 4, 1);
  if (features) trainer.update.groups = {{kWordMap, kMapRateFactor}};
  const AdamW optimizer{.learning_rate = course.rate, .beta2 = 0.98, .weight_decay = 0};
  Result result = Trainer(trainer).fit(network, optimizer, order, teaching.stop);
  if (!is_complete(result)) return result;

  for (auto& [name, values] : parameters.get_all()) model.weights[name] = std::move(values);
  const NamedArrays aids = take_scope(model, kTeachingScope);
  used.restore(model);
  if (features) features->add_mapped(aids.at(kWordMap), model.weights.at(models::kStaticWords));
  return result;
}

}  // namespace levin::tasks
