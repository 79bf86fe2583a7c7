#include "train/step/examination.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "graph/gradient.hpp"
#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"

namespace levin::train {
namespace {

using graph::Node;
using graph::node_of;
using graph::Op;

enum class Health : std::uint8_t { finite, infinite, nan };

// The worst element of each value behind some roots.
class HealthChart {
 public:
  // Each value is summed up as soon as it is made, so that it need not be kept.
  HealthChart(const std::vector<Tensor>& roots,
              const std::function<std::vector<Array>(const std::vector<Tensor>&)>& compute) {
    std::vector<graph::ValueId> ids;
    std::vector<Tensor> worst;
    graph::rewrite(roots, [&](const graph::NodePtr& node, const std::vector<Tensor>& operands) {
      std::vector<Tensor> results =
          node->op == Op::input ? graph::results_of(node) : graph::reapply(*node, operands);
      for (int i = 0; i < std::ssize(results); ++i) {
        if (!graph::is_float(results[i].dtype()) || results[i].size() == 0) continue;
        const Tensor x = reshape(results[i], {-1});
        ids.push_back({node->serial, i});
        worst.push_back(max(where(is_finite(x), 0.0, where(equal(x, x), 1.0, 2.0)), 0));
      }
      return results;
    });
    const std::vector<Array> found = compute(worst);
    for (std::size_t i = 0; i < ids.size(); ++i)
      health_[ids[i]] = static_cast<Health>(static_cast<int>(found[i].item()));
  }

  Health of(const Tensor& x) const {
    const auto found = health_.find(graph::id_of(x));
    return found == health_.end() ? Health::finite : found->second;
  }

  // Goes back from `x` through the worst operands. An infinity that the model wrote, as in a mask, is no
  // fault.
  Tensor origin_of(Tensor x) const {
    Tensor first_nan = x;
    while (true) {
      if (of(x) == Health::nan) first_nan = x;
      const std::vector<Tensor> operands = node_of(x).operands;
      const auto worst =
          std::ranges::max_element(operands, {}, [&](const Tensor& operand) { return of(operand); });
      if (worst == operands.end() || of(*worst) == Health::finite) return x;
      const Op op = node_of(*worst).op;
      if (op == Op::splat || op == Op::literal) return of(first_nan) == Health::nan ? first_nan : x;
      x = *worst;
    }
  }

 private:
  std::map<graph::ValueId, Health> health_;
};

std::string describe_origin(const Tensor& x, Health health) {
  const Node& node = node_of(x);
  const std::string_view value = health == Health::nan ? "NaN" : "an infinity";
  const std::string& name = node.attributes.name;
  if (nn::parameter_of(x)) return fmt::format("the parameter {} holds {}", name, value);
  if (node.op == Op::input)
    return fmt::format("the field \"{}\" holds {}", name.substr(name.find('/') + 1), value);
  const bool is_gradient = node.place.gradient_of != Op::input;
  std::string text = fmt::format("{}{} gave {}", is_gradient ? "the gradient of " : "",
                                 name_of(is_gradient ? node.place.gradient_of : node.op), value);
  if (const std::string path = graph::last_parameter(node.operands); !path.empty() && !is_gradient)
    text += ", after " + path;
  if (const std::string line = graph::describe(node.place); !line.empty()) text += ", " + line;
  return text;
}

}  // namespace

Examination::Examination(const Model& model, HostBatch batch, nn::StepRecord record,
                         HostBatch::WeightSource weights, DType products)
    : batch_(std::move(batch)),
      weights_(std::move(weights)),
      products_(products),
      has_loss_(model.has_loss()) {
  if (has_loss_) {
    Tensor loss = 0.0;
    for (const Loss::Term& term : record.trace_loss(model, batch_.inputs()).terms)
      loss = loss + term.sum * stop_gradient(where(equal(term.weight, 0.0), 0.0,
                                                   1.0 / where(equal(term.weight, 0.0), 1.0, term.weight)));
    results_ = {loss};
  } else {
    results_ = record.trace_forward(model, batch_.inputs());
  }
  watched_ = std::move(record.notes.watched);
  std::map<std::string, int> uses;
  for (graph::TraceNotes::Watched& own : watched_) {
    if (const int use = ++uses[own.name]; use > 1) own.name += fmt::format(" #{}", use);
  }
  parameters_ = graph::inputs_behind(results_);
  std::erase_if(parameters_, [](const Tensor& input) { return !nn::parameter_of(input); });
  std::ranges::copy_if(parameters_, std::back_inserter(trained_),
                       [&](const Tensor& input) { return !record.is_frozen(nn::parameter_of(input)); });
}

std::string Examination::first_non_finite(graph::Backend& backend) const {
  std::vector<Tensor> roots = results_;
  if (has_loss_)
    std::ranges::copy_if(graph::gradients(results_[0], trained_), std::back_inserter(roots),
                         &Tensor::defined);
  const HealthChart chart(roots, [&](const std::vector<Tensor>& wanted) {
    return batch_.compute(backend, wanted, weights_, products_);
  });
  for (const Tensor& root : roots) {
    if (chart.of(root) == Health::finite) continue;
    const Tensor origin = chart.origin_of(root);
    return describe_origin(origin, chart.of(origin));
  }
  return {};
}

void Examination::read_values(graph::Backend& backend, Inspection& inspection) const {
  std::vector<Tensor> roots;
  std::vector<Array*> places;
  const auto read = [&](NamedArrays& arrays, const std::string& name, const Tensor& x) {
    if (!x.defined()) return;
    roots.push_back(x);
    places.push_back(&arrays[name]);
  };
  std::vector<Tensor> sources = parameters_;
  std::vector<std::string> names(sources.size());
  std::ranges::transform(sources, names.begin(), graph::source_name);
  for (const graph::TraceNotes::Watched& own : watched_) {
    read(inspection.values, own.name, own.value);
    sources.push_back(own.value);
    names.push_back(own.name);
  }
  if (has_loss_) {
    read(inspection.values, "loss", results_[0]);
    const std::vector<Tensor> gradients = graph::gradients(results_[0], sources);
    for (std::size_t i = 0; i < sources.size(); ++i) read(inspection.gradients, names[i], gradients[i]);
  }
  std::vector<Array> arrays = batch_.compute(backend, roots, weights_, products_);
  for (std::size_t i = 0; i < arrays.size(); ++i) *places[i] = std::move(arrays[i]);
}

}  // namespace levin::train
