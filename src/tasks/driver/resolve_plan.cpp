#include "tasks/driver/resolve_plan.hpp"

#include <algorithm>

#include "models/family.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/driver/batch_parts.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/used_words.hpp"

namespace levin::tasks {
namespace {

// Records the plan's decisions, or replaces them by those of the run that is resumed.
void resolve_decisions(TaskPlan& plan, RunSettings& settings, const models::Config& config) {
  const bool has_many_words = config.vocabulary_size >= UsedWords::kLargeVocabulary;
  plan.trims_words = settings.decide<std::string>(
                         decision::kWordEmbeddings,
                         has_many_words ? decision::kUsedRows : decision::kAllRows) == decision::kUsedRows;
  plan.freezes_words = config.width > settings.decide(decision::kFrozenWords,
                                                      plan.freezes_words ? kTinyWidth : decision::kNoWidth);
  plan.least_validations = settings.decide(decision::kLeastValidations, plan.least_validations);
  plan.refit_continues = settings.decide(decision::kRefitContinues, true);
  if (plan.new_head.empty()) return;
  settings.trainer().update.groups.push_back(
      {.pattern = plan.new_head, .rate_factor = settings.decide(decision::kHeadRate, plan.head_rate_factor)});
}

// A user who freezes or adapts weights in another way has decided what trains.
int resolve_frozen_layers(const FinetuneOptions& options, int planned, RunSettings& settings,
                          const models::Config& config) {
  const UpdateOptions& update = settings.trainer().update;
  const bool is_possible = family_of(config).starts_at_any_layer;
  const bool is_open = update.freeze.empty() && update.unfreeze.empty() && update.lora_rank == 0;
  const int layers =
      settings.resolve(options, &FinetuneOptions::frozen_layers, is_possible && is_open ? planned : 0);
  if (const int most = std::max(config.layers - 1, 0); layers < 0 || layers > most)
    refuse("`frozen_layers` must be from 0 to {} for this model, not {}", most, layers);
  if (layers > 0 && !is_possible)
    refuse("`frozen_layers` does not serve a {} model; use `update.freeze`", config.model_type);
  return layers;
}

// An embedding model reads best in windows of the length that it was trained on. Where few rows are longer
// than that, a long window does no harm, and lets transformers read more texts as Levin does.
int window_length(const Task& task, const StartingModel& start) {
  constexpr std::int64_t kRowsForALongOne = 10;
  models::SavedModel model = start.model;
  const int longest = model.head.sequence_length = std::min(kWindowLength, model.config.max_positions);
  const int own = start.modules ? start.modules->max_length : 0;
  if (own <= 0 || own >= longest) return longest;
  const std::vector<std::int64_t> lengths = task.row_lengths(model);
  const auto long_rows = std::ranges::count_if(lengths, [&](std::int64_t length) { return length > own; });
  return kRowsForALongOne * long_rows > std::ssize(lengths) ? own : longest;
}

// Records how much of a text the model reads. Rows that are read whole may be long, so their batches go in
// parts, unless the user has chosen those.
void resolve_reading(const Task& task, const TaskPlan& plan, RunSettings& settings, StartingModel& start) {
  models::HeadInfo& head = start.model.head;
  head.reads_windows = plan.reads_windows && settings.resolve_windows();
  const int usual_length = head.reads_windows ? window_length(task, start) : kDefaultLength;
  head.sequence_length = settings.resolve_sequence_length(plan.recipe.sequence_length.value_or(usual_length),
                                                          start.model.config);
  TrainerOptions& trainer = settings.trainer();
  if (head.reads_windows && trainer.update.accumulate == 1)
    trainer.update.accumulate = parts_for_rows(task.row_lengths(start.model), trainer.batch_size);
}

}  // namespace

Optimizer resolve_plan(TaskPlan& plan, const Task& task, const FinetuneOptions& options,
                       RunSettings& settings, StartingModel& start) {
  models::Config& config = start.model.config;
  resolve_decisions(plan, settings, config);
  settings.resolve_dropout(config, plan.recipe.dropout);
  Optimizer optimizer = settings.resolve_recipe(plan.recipe);
  plan.frozen_layers = resolve_frozen_layers(options, plan.frozen_layers, settings, config);
  resolve_reading(task, plan, settings, start);
  return optimizer;
}

}  // namespace levin::tasks
