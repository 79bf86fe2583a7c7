#include "graph/tracing.hpp"

#include <fmt/core.h>

#include <utility>

#include "levin/ops.hpp"

namespace levin::graph {
namespace {

thread_local TraceNotes* current_notes = nullptr;
thread_local Place current_place;

bool is_parameter(const Node& node) { return node.op == Op::input && node.source.has_value(); }

const Node& viewed(const Tensor& x) {
  const Node* node = &node_of(x);
  while (is_view(node->op)) node = &node_of(node->operands[0]);
  return *node;
}

}  // namespace

At::At(SourceLine line) {
  if (line.file == nullptr || current_place.is_exact) return;
  // An operation of one operand cannot be told its line, so within a model it gets the last one.
  afterwards_ = {current_notes != nullptr ? line : SourceLine()};
  current_place = {line, true};
}

At::At(const Node& forward)
    : afterwards_(std::exchange(current_place, {forward.place.line, forward.place.is_exact, forward.op})) {}

At::~At() {
  if (afterwards_) current_place = *afterwards_;
}

const Place& At::current() { return current_place; }

std::string describe(const Place& place) {
  if (place.line.file == nullptr) return {};
  return fmt::format("{} {}:{}", place.is_exact ? "at" : "near", place.line.file, place.line.line);
}

std::string source_name(const Tensor& x) {
  const Node& node = viewed(x);
  return is_parameter(node) || node.attributes.name.starts_with("batch/") ? node.attributes.name : "";
}

std::string field_name(const Tensor& x) {
  constexpr std::string_view kBatch = "batch/";
  const std::string& name = viewed(x).attributes.name;
  return name.starts_with(kBatch) && !name.starts_with("batch/(") ? name.substr(kBatch.size()) : "";
}

std::string last_parameter(std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    if (is_parameter(viewed(tensor))) return source_name(tensor);
  }
  const std::vector<NodePtr> nodes = nodes_behind(tensors);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const Tensor& operand : (*node)->operands) {
      if (is_parameter(node_of(operand))) return source_name(operand);
    }
  }
  return {};
}

Tracing::Tracing(TraceNotes* notes) : outer_(std::exchange(current_notes, notes)) {}

Tracing::~Tracing() {
  if (current_notes != nullptr) current_place = {};
  current_notes = outer_;
}

TraceNotes* Tracing::notes() { return current_notes; }

Tensor note_layer(std::string_view kind, const Tensor& weight, const Tensor& result) {
  if (current_notes == nullptr || !is_parameter(viewed(weight))) return result;
  const std::string path = source_name(weight);
  current_notes->watched.push_back({path.substr(0, path.rfind('.')), std::string(kind), result});
  return result;
}

}  // namespace levin::graph

levin::Tensor levin::watch(std::string_view name, const TensorArg& x) {
  graph::node_of(x);  // refuses an empty tensor
  if (graph::TraceNotes* notes = graph::Tracing::notes())
    notes->watched.push_back({std::string(name), "", x});
  return x;
}
