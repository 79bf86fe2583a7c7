#include "levin/model.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "nn/trace.hpp"

namespace levin {

void Metric::merge(const Metric& /*other*/) { refuse("this metric does not override `merge`"); }

Loss operator+(Loss a, const Loss& b) {
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  return a;
}

Loss operator*(double factor, Loss loss) {
  for (Loss::Term& term : loss.terms) term.sum = term.sum * factor;
  return loss;
}

namespace {

// Booleans of the shape of `values`, with the keys of `keyed`.
Tensor counted_of(const Tensor& values, const Tensor& keyed) {
  const Tensor ignored = graph::is_ignored(values);
  const graph::Unwatched unwatched;
  return ignored.defined() ? graph::is_real(keyed) & logical_not(ignored) : graph::is_real(keyed);
}

// Whether both have a row for each example, or both for each token, or both for each target.
bool have_same_rows(const Tensor& a, const Tensor& b) {
  const std::array keys{graph::keys_of(a), graph::keys_of(b)};
  const auto leading = [](const Tensor& x) { return std::span(x.shape()).first(graph::keyed_axes(x)); };
  return std::ranges::equal(leading(a), leading(b)) &&
         std::ranges::equal(graph::inputs_behind({&keys[0], 1}), graph::inputs_behind({&keys[1], 1}), {},
                            graph::id_of, graph::id_of);
}

// A row whose label is ignored becomes padding, in each of a metric's tensors that has that row.
std::vector<Tensor> without_ignored_rows(std::vector<Tensor> tensors) {
  const auto has_rows = [](const Tensor& x) { return x.defined() && graph::keys_of(x).defined(); };
  const std::vector<Tensor> given = tensors;
  for (std::size_t source = 0; source < given.size(); ++source) {
    const Tensor ignored = has_rows(given[source]) ? graph::is_ignored(given[source]) : Tensor();
    if (!ignored.defined()) continue;
    const graph::Unwatched unwatched;
    const Tensor keys = graph::keys_of(given[source]);
    const Tensor counts = max(reshape(logical_not(ignored), {keys.size(), -1}), 1) > 0;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (!has_rows(given[i]) || !have_same_rows(given[i], given[source])) continue;
      const Tensor own = graph::keys_of(tensors[i]);
      const Shape rows(own.shape().begin(), own.shape().begin() + graph::keyed_axes(given[i]));
      if (element_count(rows) != own.size() || own.size() != counts.size()) continue;
      tensors[i] = graph::with_keys(given[i], where(reshape(counts, rows), reshape(own, rows), 0U));
    }
  }
  return tensors;
}

}  // namespace

// A model may average something of a field before its loss shows that the field holds labels. It is then
// traced again, with that known from the start.
Loss nn::StepRecord::trace_loss(const Model& model, const BatchInputs& batch) {
  const StepRecord blank = *this;
  const auto trace = [&] {
    const graph::Tracing tracing(&notes);
    batch.announce();
    Step step(*this);
    return model.loss(step, Batch(batch));
  };
  Loss loss = trace();
  const auto was_missed = [&](const std::string& field) { return notes.other_fields.contains(field); };
  if (std::ranges::none_of(notes.label_fields, was_missed)) return loss;
  std::set<std::string> label_fields = std::move(notes.label_fields);
  *this = blank;
  notes.label_fields = std::move(label_fields);
  return trace();
}

Loss nn::StepRecord::named_loss(const std::string& name, const Loss& loss) const {
  if (name == "loss") return loss;
  if (const auto found = logs.find(name); found != logs.end()) return found->second;
  refuse("an optimizer is to lower \"{}\", but the model gives nothing of that name to Step::log", name);
}

Tensor nn::StepRecord::summed_over_batch(const Tensor& own) {
  own_sums.push_back(own);
  return whole_sums.emplace_back(sum_over_batch ? sum_over_batch(own, own_sums.size() - 1) : own);
}

std::vector<Tensor> nn::StepRecord::trace_forward(const Model& model, const BatchInputs& batch) {
  const graph::Tracing tracing(&notes);
  batch.announce();
  predicts = true;
  Step step(*this);
  return model.forward(step, Batch(batch));
}

// Both means select rather than multiply by zero, so that a NaN in the padding stays out of the sum.
Loss mean(const Tensor& values) {
  const Tensor real = counted_of(values, values);
  const graph::Unwatched unwatched;
  return {{{sum(where(real, cast(values, DType::f32), 0.0)), sum(cast(real, DType::f32))}}};
}

Loss mean(const TensorArg& values, const Tensor& weights) {
  const graph::At at(values);
  const Tensor fixed = stop_gradient(cast(weights, DType::f32));
  const Tensor products = cast(values, DType::f32) * fixed;
  if (products.shape() != values.shape()) {
    graph::refuse_operands("mean", {values, weights}, "the weights must broadcast to the values");
  }
  const Tensor real = counted_of(values, products);
  const graph::Unwatched unwatched;
  const Tensor counted = real & logical_not(equal(fixed, 0.0));
  return {{{sum(where(counted, products, 0.0)), sum(where(counted, fixed, 0.0))}}};
}

bool Step::training() const { return record_->training; }

Tensor Step::seed(const Scope& site) const {
  const std::uint32_t use = record_->site_uses[site.path()]++;
  const auto stream = static_cast<std::uint32_t>(random::draw64(random::hash_name(site.path()), use));
  return graph::draw(record_->seed, stream);
}

Tensor Step::gather(const Batch& batch, const Tensor& x) {
  if (record_->predicts) refuse("Step::gather is for a loss: a prediction is of one example alone");
  const Tensor places = batch.places();
  if (x.rank() == 0 || x.dim(0) != places.dim(0))
    graph::refuse_operands("gather", {x}, fmt::format("the batch has {} examples", places.dim(0)));
  const graph::Unwatched unwatched;
  // Padding has the place -1, and falls into a row that is cut off.
  Shape shape = x.shape();
  shape[0] = batch.inputs_->layout.all_examples + 1;
  return record_->summed_over_batch(
      slice(scatter_add(full(shape, 0), places + 1, cast(x, DType::f32)), 0, 1, shape[0]));
}

void Step::log(std::string name, Loss value) {
  if (name == "loss") refuse("the name \"loss\" is taken by the loss itself: log under another");
  if (record_->logs.contains(name)) refuse("the model logs \"{}\" twice in a step: use two names", name);
  record_->logs.emplace(std::move(name), std::move(value));
}

void Step::add_metric(std::string name, std::function<std::unique_ptr<Metric>()> make,
                      std::vector<Tensor> tensors) {
  for (const nn::TrackedMetric& other : record_->metrics) {
    if (other.name == name) refuse("the model tracks \"{}\" twice in a step: use two names", name);
  }
  record_->metrics.push_back({std::move(name), std::move(make), without_ignored_rows(std::move(tensors))});
}

Loss Model::loss(Step& step, const Batch& batch) const {
  if (!loss_) refuse("to train or evaluate, a model needs the member `Loss loss(Step&, const Batch&) const`");
  return loss_(step, batch);
}

std::vector<Tensor> Model::forward(Step& step, const Batch& batch) const {
  if (!forward_) refuse("to predict, a model needs the member `Tensor forward(Step&, const Batch&) const`");
  return forward_(step, batch);
}

}  // namespace levin
