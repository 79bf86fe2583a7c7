// Which operations could make a result depend on how its batch is packed, padded or split.

#include <fmt/core.h>

#include <algorithm>

#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"

namespace levin::graph {
namespace {

// The same along `axis`, as far as its making shows.
bool is_uniform(const Tensor& x, int axis) {
  const Node& node = node_of(x);
  return node.op == Op::splat || (node.op == Op::broadcast && node.operands[0].dim(axis) == 1);
}

// One operand has the batch along an axis on which another has something else, such as a table of positions.
bool misaligns(const Node& node) {
  for (int axis = 0; axis < node.keys.rank(); ++axis) {
    const auto is_foreign = [&](const Tensor& x) { return !spans_batch(x, axis) && !is_uniform(x, axis); };
    if (node.keys.dim(axis) > 1 && std::ranges::any_of(node.operands, is_foreign)) return true;
    if (node.keys.dim(axis) > 1 && node.keys.size() > keys_of_finest(node.operands).size()) return true;
  }
  return false;
}

bool multiplies_rows(const Node& node) {
  const Tensor& a = node.operands[0];
  const Tensor& b = node.operands[1];
  const int a_inner = node.attributes.transpose_a ? -2 : -1;
  const int b_inner = node.attributes.transpose_b ? -1 : -2;
  return spans_batch(a, a_inner) || spans_batch(b, b_inner) ||
         (spans_batch(a, -3 - a_inner) && spans_batch(b, -3 - b_inner));
}

bool mixes(const Node& node) {
  const auto has_keys = [](const Tensor& x) { return keys_of(x).defined(); };
  if (std::ranges::none_of(node.operands, has_keys)) return false;
  const Tensor& first = node.operands[0];
  switch (node.op) {
    case Op::slice:
    case Op::concatenate:
    case Op::reduce_sum:
    case Op::reduce_max:
      return std::ranges::any_of(node.operands,
                                 [&](const Tensor& x) { return spans_batch(x, node.attributes.axis); });
    case Op::take: return spans_batch(first, 0);
    case Op::scatter_add:
    case Op::sum_of_squares: return true;
    case Op::matmul: return multiplies_rows(node);
    case Op::layer_norm:
    case Op::top_indices: return spans_batch(first, 1);
    case Op::linear_cross_entropy: return spans_batch(first, 1) || has_keys(node.operands[1]);
    case Op::convolution:
    case Op::convolution_input_gradient:
    case Op::max_pool: return keyed_axes(first) > 1;
    case Op::attention: return spans_batch(first, 1) && !is_segments(node.operands[3]);
    default:
      return is_elementwise(node.op) && node.op != Op::dropout && node.keys.defined() && misaligns(node);
  }
}

const Node& without_moves(const Tensor& x) {
  const Node* node = &node_of(x);
  while (node->op == Op::reshape || node->op == Op::transpose) node = &node_of(node->operands[0]);
  return *node;
}

}  // namespace

void note_mixing(std::string_view operation) {
  constexpr std::size_t kMostNamed = 3;
  TraceNotes* notes = Tracing::notes();
  if (notes == nullptr || notes->mixing.size() == kMostNamed) return;
  const std::string place = describe(At::current());
  const auto is_here = [&](const std::string& other) { return other.ends_with(place); };
  if (operation.starts_with("reduce_")) operation.remove_prefix(operation.find('_') + 1);
  if (std::ranges::none_of(notes->mixing, is_here))
    notes->mixing.push_back(fmt::format("{}{}{}", operation, place.empty() ? "" : " ", place));
}

void note_mixing(const Node& node) {
  if (Tracing::notes() != nullptr && mixes(node)) note_mixing(name_of(node.op));
}

const TraceNotes::Tokens* tokens_along(const Tensor& x, int axis) {
  const TraceNotes* notes = Tracing::notes();
  if (notes == nullptr || notes->tokens.empty() || axis == 0 || !spans_batch(x, axis)) return nullptr;
  auto tokens = std::ranges::find(notes->tokens, &without_moves(keys_of(x)),
                                  [](const TraceNotes::Tokens& own) { return &node_of(own.keys); });
  if (tokens == notes->tokens.end()) tokens = notes->tokens.begin();
  return tokens->segments.shape() == Shape{x.dim(0), x.dim(axis)} ? &*tokens : nullptr;
}

Tensor segments_along(const Tensor& x, int axis) {
  const TraceNotes::Tokens* tokens = tokens_along(x, axis);
  if (tokens == nullptr) return {};
  return reshape(tokens->segments, resized(resized(Shape(x.rank(), 1), 0, x.dim(0)), axis, x.dim(axis)));
}

Tensor sequences_of(const Tensor& x) {
  const Shape shape{x.dim(0), x.dim(1)};
  const Tensor segments = segments_along(x, 1);
  return segments.defined() ? reshape(segments, shape) : full(shape, 1, DType::i32);
}

bool is_segments(const Tensor& x) {
  const TraceNotes* notes = Tracing::notes();
  if (notes == nullptr || notes->tokens.empty()) return false;
  const auto is_same = [&](const TraceNotes::Tokens& own) {
    return &node_of(own.segments) == &without_moves(x);
  };
  return std::ranges::any_of(notes->tokens, is_same);
}

}  // namespace levin::graph
