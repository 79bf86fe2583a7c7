#include "train/step/programs.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "graph/gradient.hpp"
#include "graph/rewrite.hpp"
#include "nn/combined_optimizer.hpp"
#include "train/step/layout_check.hpp"
#include "train/step/loss_scale.hpp"
#include "train/step/passes.hpp"
#include "train/step/roles.hpp"
#include "train/step/rows.hpp"

namespace levin::train {
namespace {

Tensor stack(std::span<const Tensor> scalars) {
  std::vector<Tensor> parts;
  for (const Tensor& scalar : scalars) parts.push_back(reshape(scalar, {1}));
  return concatenate(parts, 0);
}

void add_terms(std::string_view name, const Loss& loss, MeanNames& names, std::vector<Tensor>& totals) {
  if (loss.terms.empty()) refuse("the model's \"{}\" has no terms: make it with mean()", name);
  for (const Loss::Term& term : loss.terms) {
    for (const Tensor& value : {term.sum, term.weight}) {
      if (!value.defined() || value.rank() != 0)
        refuse("a term of \"{}\" needs a scalar sum and weight", name);
      totals.push_back(cast(value, DType::f32));
    }
    names.emplace_back(name);
  }
}

void add_rows(std::span<const Tensor> tensors, std::string_view role, std::vector<Tensor>& roots) {
  for (const Tensor& tensor : tensors) {
    const Tensor keys = row_keys(tensor, role);
    roots.insert(roots.end(), {tensor, keys});
  }
}

// Moves their tensors to `roots`.
std::vector<nn::TrackedMetric> take_metrics(nn::StepRecord& record, std::vector<Tensor>& roots) {
  for (nn::TrackedMetric& metric : record.metrics) {
    add_rows(metric.tensors, fmt::format("a tensor of the metric \"{}\"", metric.name), roots);
    std::ranges::fill(metric.tensors, Tensor());
  }
  return std::move(record.metrics);
}

std::string gathered_slot(std::string_view kind, std::size_t number, const Tensor& rows) {
  return fmt::format("{}{} {}", kind, number, to_string(rows.shape()));
}

std::string gradient_slot(const TrainedParameter& trained) {
  return std::string(slot::kGradientSums) + trained.weight.parameter->name();
}

// `roots` are all that the model gives, of which the first `totals` are its sums and weights.
void note_hazards(Draft& draft, const graph::TraceNotes& notes, std::span<const Tensor> roots,
                  std::size_t totals) {
  draft.result.range_checks = RangeChecks(notes, draft.batch, roots.first(totals));
  draft.result.may_depend_on_layout = !notes.mixing.empty() || !users_constants(roots).empty();
}

// Most models draw nothing outside training, and their programs then lack this input.
Tensor batch_seed() { return graph::input(std::string(slot::kBatchSeed), {DType::u32}); }

void expect_no_gathered_input(const Tensor& rows) {
  for (const Tensor& input : graph::inputs_behind({&rows, 1})) {
    if (graph::node_of(input).attributes.name.starts_with(slot::kGathered))
      refuse("the model gathers a tensor that depends on a gathered one, so `update.accumulate` must be 1");
  }
}

}  // namespace

struct ProgramBuilder::Traced {
  /// Of a loss, the totals as scalars come first, then the tracked tensors or `statistics`, and `own_rows`
  /// last.
  std::vector<Tensor> roots;
  std::vector<const Weight*> weights;
  /// The `f32` tensor that stands for each weight.
  std::vector<Tensor> values;
  std::shared_ptr<const MeanNames> names;
  /// The slots that a part reads for `Step::gather`.
  std::vector<Tensor> gathered;
  /// The paths of the running statistics that the step replaces.
  std::vector<std::string> statistics;

  /// What the part adds to each.
  std::span<const Tensor> own_rows() const { return std::span(roots).last(gathered.size()); }

  /// This part's and replica's share of the loss, given the `weights` of the whole batch.
  Tensor objective(const Tensor& weights) const {
    const Tensor scales = where(equal(weights, 0.0), 0.0, 1.0 / weights);
    Tensor total = 0.0;
    for (std::int64_t term = 0; term < scales.dim(0); ++term)
      total = total + roots[2 * term] * reshape(slice(scales, 0, term, term + 1), {});
    return total;
  }

  Tensor part_objective(Draft& draft) const {
    return objective(draft.read(draft.of_turn(slot::kLossWeights), {DType::f32, {loss_terms(*names)}}));
  }

  Tensor totals() const { return stack(std::span(roots).first(2 * names->size())); }

  Tensor loss_weights() const {
    std::vector<Tensor> weights(loss_terms(*names));
    for (std::size_t term = 0; term < weights.size(); ++term) weights[term] = roots[2 * term + 1];
    return stop_gradient(stack(weights));
  }
};

ProgramBuilder::ProgramBuilder(Model model, StepSettings settings, graph::BackendTraits traits)
    : model_(std::move(model)),
      settings_(std::move(settings)),
      traits_(std::move(traits)),
      weights_(settings_, traits_.replicas) {
  check_settings(settings_.update);
  for (std::string& loss :
       settings_.optimizer ? nn::losses_of(*settings_.optimizer) : MeanNames{std::string(kLoss)})
    turns_.push_back({std::move(loss)});
}

BuiltProgram ProgramBuilder::build(ProgramKind kind, const nn::BatchLayout& layout, std::size_t turn) {
  Draft draft(layout, kind != ProgramKind::update, traits_);
  draft.turn = turn;
  draft.has_fixed_weights = !settings_.optimizer;
  switch (kind) {
    case ProgramKind::whole_step: add_whole_step(draft); break;
    case ProgramKind::loss_weights: add_loss_weights(draft); break;
    case ProgramKind::part_gradient: add_part_gradient(draft); break;
    case ProgramKind::update: add_accumulated_update(draft); break;
    case ProgramKind::gather:
    case ProgramKind::gather_to_evaluate: add_gather(draft, kind); break;
    case ProgramKind::gathered_gradient: add_gathered_gradient(draft); break;
    case ProgramKind::evaluate:
    case ProgramKind::evaluate_part: add_evaluation(draft, kind); break;
    case ProgramKind::predict: add_prediction(draft); break;
  }
  apply_strategy(draft, settings_.strategy);
  if (is_for_training(kind)) apply_averaging(draft, settings_.update.average_weights);
  apply_precision(draft, settings_.types);
  return std::move(draft.result);
}

bool ProgramBuilder::gathers(const nn::BatchLayout& layout, bool training) {
  if (!gathers_.contains(training)) {
    Draft draft(layout, true, traits_);
    const Traced traced = trace_loss(draft, training ? ProgramKind::gather : ProgramKind::gather_to_evaluate);
    gathers_[training] = !traced.gathered.empty();
  }
  return gathers_.at(training);
}

bool ProgramBuilder::enter(std::int64_t step) {
  if (!weights_.enter(step)) return false;
  for (Turn& turn : turns_) turn.names.reset();
  return true;
}

std::vector<ParameterInfo> ProgramBuilder::summary() const {
  std::vector<ParameterInfo> all = turns_.front().summary;
  for (const Turn& later : std::span(turns_).subspan(1)) {
    for (const ParameterInfo& own : later.summary) {
      const auto same = std::ranges::find(all, own.name, &ParameterInfo::name);
      if (own.trained && same != all.end()) same->trained = true;
    }
  }
  return all;
}

const Weight* ProgramBuilder::weight_in(std::string_view slot_name) const {
  return slot_name.starts_with(slot::kWeights) ? weights_.named(slot_name.substr(slot::kWeights.size()))
                                               : nullptr;
}

ProgramBuilder::Traced ProgramBuilder::bind_weights(Draft& draft, std::span<const Tensor> roots,
                                                    bool training) {
  Traced traced{.roots = weights_.adapt(graph::skip_unread_rows(graph::keep_channels_last(roots)))};
  std::vector<std::pair<Tensor, Tensor>> replacements;
  for (const Tensor& input : graph::inputs_behind(traced.roots)) {
    const nn::ParameterPtr parameter = nn::parameter_of(input);
    if (!parameter) continue;
    traced.weights.push_back(&weights_.of(parameter));
    traced.values.push_back(draft.read_weight(*traced.weights.back(), !training));
    replacements.emplace_back(input, traced.values.back());
  }
  traced.roots = graph::substitute(traced.roots, replacements);
  return traced;
}

ProgramBuilder::Traced ProgramBuilder::trace_loss(Draft& draft, ProgramKind kind) {
  const bool training = is_for_training(kind);
  nn::StepRecord record{.training = training,
                        .seed = training ? draft.read(slot::kSeed, {DType::u32}) : batch_seed()};
  record.is_in_parts = kind != ProgramKind::whole_step && kind != ProgramKind::evaluate;
  record.is_frozen = [&](const nn::ParameterPtr& parameter) { return is_frozen(parameter); };
  record.sum_over_batch = [&](const Tensor& rows, std::size_t number) {
    if (!record.is_in_parts) return draft.across_replicas(rows);
    expect_no_gathered_input(rows);
    return draft.read(gathered_slot(slot::kGathered, number, rows), graph::type_of(rows));
  };
  const Loss loss = record.trace_loss(model_, draft.batch);
  if (!training && !record.site_uses.empty()) draft.adopt(record.seed);

  auto names = std::make_shared<MeanNames>();
  std::vector<Tensor> roots;
  const std::string lowered = training ? turns_[draft.turn].loss : std::string(kLoss);
  add_terms(lowered, record.named_loss(lowered, loss), *names, roots);
  std::vector<std::string> statistics;
  // What a step does only once, its first turn does.
  if (draft.turn == 0) {
    if (lowered != kLoss) add_terms(kLoss, loss, *names, roots);
    for (const auto& [name, value] : record.logs) {
      if (name != lowered) add_terms(name, value, *names, roots);
    }
    for (const auto& [path, value] : record.statistics) {
      statistics.push_back(path);
      roots.push_back(value);
    }
    if (!training) draft.result.metrics = take_metrics(record, roots);
    note_hazards(draft, record.notes, roots, 2 * names->size());
  }
  if (record.is_in_parts) roots.insert(roots.end(), record.own_sums.begin(), record.own_sums.end());
  Traced traced = bind_weights(draft, roots, training);
  traced.statistics = std::move(statistics);
  if (record.is_in_parts) traced.gathered = std::move(record.whole_sums);
  draft.result.names = traced.names = std::move(names);
  return traced;
}

std::vector<Tensor> ProgramBuilder::differentiate(Draft& draft, const Traced& traced, Tensor objective,
                                                  std::span<const Tensor> sources) const {
  const Tensor scale = settings_.types.products == DType::f16 ? loss_scale(draft) : Tensor();
  const Tensor inverse = scale.defined() ? 1.0 / scale : Tensor();
  if (scale.defined()) objective = objective * scale;
  std::vector<Tensor> gradients = graph::gradients(objective, sources);
  std::vector<Tensor> found;
  for (const Tensor& gradient : gradients) {
    if (gradient.defined()) found.push_back(scale.defined() ? gradient * inverse : gradient);
  }
  if (settings_.update.recompute) found = graph::recompute_activations(found, objective, traced.values);
  auto next = found.begin();
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = *next++;
  }
  return gradients;
}

bool ProgramBuilder::is_trained_in(const Turn& turn, const Weight& weight) const {
  if (!weights_.changes(weight) || weight.parameter->is_statistic()) return false;
  const std::vector<OptimizerPart>* parts = settings_.optimizer->parts();
  return parts == nullptr || nn::part_for(*parts, weight.parameter->name()).loss == turn.loss;
}

std::vector<Tensor> ProgramBuilder::gradients_of(Draft& draft, const Traced& traced,
                                                 const Tensor& objective) {
  Turn& turn = turns_[draft.turn];
  const auto is_trained = [&](const Weight& weight) { return is_trained_in(turn, weight); };
  std::vector<Tensor> sources;
  for (std::size_t i = 0; i < traced.weights.size(); ++i) {
    if (is_trained(*traced.weights[i])) sources.push_back(traced.values[i]);
  }
  std::vector<Tensor> gradients = differentiate(draft, traced, objective, sources);

  std::vector<ParameterInfo> summary;
  std::vector<bool> has_gradient;
  std::size_t next = 0;
  for (const Weight* weight : traced.weights) {
    has_gradient.push_back(is_trained(*weight) && gradients[next++].defined());
    const bool is_unfrozen = weight->changes_after > 0 && !weight->parameter->is_statistic();
    summary.push_back(
        {weight->parameter->name(), weight->parameter->shape(), has_gradient.back() || is_unfrozen});
  }
  expect_same_as_before(turn, traced, std::move(summary), has_gradient);
  std::erase_if(gradients, [](const Tensor& gradient) { return !gradient.defined(); });
  return gradients;
}

void ProgramBuilder::expect_same_as_before(Turn& turn, const Traced& traced,
                                           std::vector<ParameterInfo> summary,
                                           const std::vector<bool>& has_gradient) {
  if (turn.names) {
    if (*traced.names == *turn.names && summary == turn.summary) return;
    refuse("a model must have the same parameters, loss terms and logs for every batch");
  }
  const std::vector<ParameterRole> roles = find_roles(traced.roots, traced.values);
  std::vector<TrainedParameter> trained;
  for (std::size_t i = 0; i < summary.size(); ++i) {
    const Weight& weight = *traced.weights[i];
    if (has_gradient[i])
      trained.push_back({weight, roles[i] == ParameterRole::hidden_matrix && !weight.is_adapter});
  }
  if (trained.empty() && turns_.size() == 1)
    refuse("there is nothing to train: the loss depends on no parameter that is not frozen");
  weights_.expect_matches();
  if (trained.empty())
    refuse("\"{}\" depends on no parameter that its optimizer trains, and that is not frozen", turn.loss);
  turn.summary = std::move(summary);
  turn.trained = std::move(trained);
  turn.names = traced.names;
}

void ProgramBuilder::add_whole_step(Draft& draft) {
  const Traced traced = trace_loss(draft, ProgramKind::whole_step);
  std::vector<Tensor> gradients =
      gradients_of(draft, traced, traced.objective(draft.across_replicas(traced.loss_weights())));
  add_update(draft, settings_, turns_[draft.turn].trained, std::move(gradients), traced.totals());
  auto next = traced.roots.begin() + 2 * std::ssize(*traced.names);
  for (const std::string& path : traced.statistics) {
    const std::string name = std::string(slot::kWeights) + path;
    draft.write_whole(name, where(draft.update->is_sound, *next++, draft.input(name)));
  }
}

void ProgramBuilder::add_loss_weights(Draft& draft) {
  const Traced traced = trace_loss(draft, ProgramKind::loss_weights);
  draft.accumulate(draft.of_turn(slot::kLossWeights), draft.across_replicas(traced.loss_weights()));
}

void ProgramBuilder::add_gather(Draft& draft, ProgramKind kind) {
  const Traced traced = trace_loss(draft, kind);
  for (std::size_t i = 0; i < traced.gathered.size(); ++i) {
    const Tensor& rows = traced.own_rows()[i];
    draft.accumulate(gathered_slot(slot::kGathered, i, rows), draft.across_replicas(rows));
  }
}

void ProgramBuilder::add_gathered_gradient(Draft& draft) {
  const Traced traced = trace_loss(draft, ProgramKind::gathered_gradient);
  const std::vector<Tensor> gradients =
      differentiate(draft, traced, traced.part_objective(draft), traced.gathered);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Tensor& rows = traced.gathered[i];
    draft.accumulate(gathered_slot(slot::kGatheredGradient, i, rows),
                     gradients[i].defined() ? draft.across_replicas(gradients[i]) : full(rows.shape(), 0));
  }
}

void ProgramBuilder::add_part_gradient(Draft& draft) {
  const Traced traced = trace_loss(draft, ProgramKind::part_gradient);
  Tensor objective = traced.part_objective(draft);
  for (std::size_t i = 0; i < traced.gathered.size(); ++i) {
    const Tensor& rows = traced.own_rows()[i];
    objective = objective +
                sum(rows * draft.read(gathered_slot(slot::kGatheredGradient, i, rows), graph::type_of(rows)));
  }
  std::vector<Tensor> gradients = gradients_of(draft, traced, objective);
  std::vector<std::string> names(gradients.size());
  std::ranges::transform(turns_[draft.turn].trained, names.begin(), gradient_slot);
  accumulate_gradients(draft, settings_.strategy, names, std::move(gradients));
  draft.accumulate(draft.of_turn(slot::kTotals), traced.totals());
}

void ProgramBuilder::add_accumulated_update(Draft& draft) {
  const Turn& turn = turns_[draft.turn];
  std::vector<Tensor> gradients;
  gradients.reserve(turn.trained.size());
  for (const TrainedParameter& trained : turn.trained)
    gradients.push_back(draft.read(gradient_slot(trained), {DType::f32, trained.weight.parameter->shape()}));
  draft.result.names = turn.names;
  add_update(draft, settings_, turn.trained, std::move(gradients),
             draft.read(draft.of_turn(slot::kTotals), {DType::f32, {2 * std::ssize(*turn.names)}}));
}

void ProgramBuilder::add_evaluation(Draft& draft, ProgramKind kind) {
  const Traced traced = trace_loss(draft, kind);
  std::vector<Tensor>& outputs = draft.result.program.outputs;
  outputs.push_back(draft.across_replicas(traced.totals()));
  outputs.insert(outputs.end(), traced.roots.begin() + 2 * std::ssize(*traced.names),
                 traced.roots.end() - std::ssize(traced.gathered));
}

void ProgramBuilder::add_prediction(Draft& draft) {
  nn::StepRecord record{.seed = batch_seed()};
  std::vector<Tensor> roots;
  add_rows(record.trace_forward(model_, draft.batch), "a result of forward()", roots);
  if (roots.empty()) refuse("the model's forward() returned no tensor");
  if (!record.site_uses.empty()) draft.adopt(record.seed);
  note_hazards(draft, record.notes, roots, 0);
  draft.result.program.outputs = bind_weights(draft, roots, false).roots;
}

}  // namespace levin::train
