#include "pjrt/stablehlo.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>

#include "graph/internal_ops.hpp"
#include "graph/recurrence.hpp"
#include "graph/rewrite.hpp"
#include "pjrt/cudnn.hpp"
#include "pjrt/images.hpp"
#include "pjrt/rewrites.hpp"

namespace levin::pjrt {
namespace {

using graph::Node;
using graph::Op;
using graph::Type;

class Emitter : MlirText {
 public:
  explicit Emitter(int replicas) : replicas_(replicas) {}

  std::string module(const graph::Program& program) {
    const std::string signature = arguments(program);
    const Values results = compute(program.roots());
    return fmt::format(
        "module @levin attributes {{mhlo.num_partitions = 1 : i32, mhlo.num_replicas = {0} : i32}} {{\n"
        "func.func public @main({1}\n) -> ({2}) {{\n{3}  \"func.return\"({4}) : ({2}) -> ()\n}}\n}}\n",
        replicas_, signature, joined(results, &Value::type), text(), joined(results, &Value::name));
  }

 private:
  std::string arguments(const graph::Program& program) {
    std::vector<std::string> donations(program.inputs.size());
    std::size_t result = program.outputs.size();
    for (const auto& update : program.updates) {
      donations[update.input] = fmt::format(" {{tf.aliasing_output = {} : i32}}", result++);
    }
    std::string text;
    for (std::size_t i = 0; i < program.inputs.size(); ++i) {
      const Node& input = graph::node_of(program.inputs[i]);
      const Value value{fmt::format("%arg{}", i), type_text(input.results[0])};
      std::string label = input.attributes.name;
      std::erase_if(label, [](char letter) { return letter < ' ' || letter > '~'; });
      text += fmt::format("\n  {}: {}{}{}  // {}", value.name, value.type, donations[i],
                          i + 1 < program.inputs.size() ? "," : "", label);
      values_[{input.serial}] = value;
    }
    return text;
  }

  std::vector<Value> values_of(const std::vector<Tensor>& tensors) const {
    std::vector<Value> values;
    values.reserve(tensors.size());
    for (const Tensor& tensor : tensors) values.push_back(values_.at(graph::id_of(tensor)));
    return values;
  }

  // Writes what is not yet written of the graph behind `roots`.
  Values compute(const std::vector<Tensor>& roots) {
    for (const auto& node : graph::nodes_behind(roots)) {
      if (values_.contains({node->serial})) continue;
      const Values results = lower_all(*node, values_of(node->operands));
      for (int i = 0; i < std::ssize(results); ++i) values_[{node->serial, i}] = results[i];
    }
    return values_of(roots);
  }

  Values lower_all(const Node& node, const Values& in) {
    if (node.op == Op::flash_attention || node.op == Op::flash_attention_gradient)
      return call_cudnn(node, in);
    if (node.op == Op::lstm || node.op == Op::lstm_gradient) return loop(node);
    return {lower(node, in)};
  }

  Value lower(const Node& node, const std::vector<Value>& in) {
    const Type& type = node.results[0];
    const auto& attributes = node.attributes;
    switch (node.op) {
      case Op::splat: return splat(attributes.value, type);
      case Op::literal: return literal(attributes.literal);
      case Op::iota: return emit("stablehlo.iota", {}, type, "iota_dimension = 0 : i64");
      case Op::equal: return compare("EQ", in, type);
      case Op::less: return compare("LT", in, type);
      case Op::less_equal: return compare("LE", in, type);
      case Op::shift_right:
        return emit("stablehlo.shift_right_logical", {in[0], splat(attributes.value, type)}, type);
      case Op::convert: return convert(in[0], graph::type_of(node.operands[0]), type);
      case Op::broadcast: return broadcast(in[0], type, count_up(std::ssize(type.shape)));
      case Op::reshape: return emit("stablehlo.reshape", in, type);
      case Op::transpose: return transpose(in[0], type, attributes.order);
      case Op::slice: return slice(node, in[0]);
      case Op::concatenate:
        return emit("stablehlo.concatenate", in, type, fmt::format("dimension = {} : i64", attributes.axis));
      case Op::take: return take(node, in);
      case Op::stop_gradient: return in[0];
      case Op::after: return emit_several("stablehlo.optimization_barrier", in, {in[0].type, in[1].type})[0];
      case Op::top_indices:
        return emit_several("chlo.top_k", in, {type_text({DType::f32, type.shape}), type_text(type)},
                            fmt::format("k = {} : i64", type.shape[1]))[1];
      case Op::convolution:
      case Op::convolution_input_gradient:
      case Op::convolution_weight_gradient: return lower_convolution(*this, node, in);
      case Op::max_pool:
      case Op::max_pool_gradient: return lower_max_pool(*this, node, in);
      case Op::reduce_sum: return reduce(node, in[0], Op::add, 0);
      case Op::reduce_max:
        return reduce(node, in[0], Op::maximum,
                      type.dtype == DType::f32 ? -std::numeric_limits<double>::infinity()
                                               : std::numeric_limits<std::int32_t>::min());
      case Op::scatter_add: return scatter_add(node, in);
      case Op::all_reduce:
      case Op::reduce_scatter:
      case Op::all_gather: return collective(node.op, in[0], type);
      case Op::matmul: return matmul(node, in);
      default: return emit(twin_of(node.op), in, type);
    }
  }

  Values call_cudnn(const Node& node, const Values& operands) {
    const CudnnCall call = cudnn_call(node);
    Values in;
    in.reserve(call.operands.size());
    for (const int index : call.operands) in.push_back(operands[index]);
    std::vector<std::string> types(call.results.size() + 1, "tensor<0xui8>");  // The last is its workspace.
    std::ranges::transform(call.results, types.begin(), type_text);
    Values out = emit_several("stablehlo.custom_call", in, types, call.attributes);
    out.pop_back();
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (node.results[i].shape.size() == 4) out[i] = transpose(out[i], node.results[i], {0, 2, 1, 3});
    }
    return out;
  }

  // The loop's state: its counter, the weight, the sequences, the results so far, and what is carried.
  Values loop(const Node& node) {
    const graph::Recurrence recurrence = graph::recurrence_of(node.op, node.operands, node.attributes);
    const Type counter{DType::i32, {}};
    const auto length = static_cast<double>(node.operands[0].dim(1));
    Values state{splat(0, counter)};
    const auto add = [&](const std::vector<Tensor>& tensors) {
      std::ranges::copy(compute(tensors), std::back_inserter(state));
    };
    add({recurrence.weight});
    add(recurrence.sequences);
    const std::size_t first_result = state.size();
    for (const Type& type : node.results) state.push_back(splat(0, type));
    add(recurrence.carried);

    const std::string condition = region(state, [&](const Values& now) {
      return Values{compare("LT", {now[0], splat(length, counter)}, {DType::boolean, {}})};
    });
    const std::string body = region(state, [&](Values now) {
      const Value zero = splat(0, counter);
      const Value position = recurrence.reversed
                                 ? emit("stablehlo.subtract", {splat(length - 1, counter), now[0]}, counter)
                                 : now[0];
      std::vector<Tensor> inputs;
      for (const Tensor& sequence : recurrence.sequences) {
        const Type type{sequence.dtype(), graph::resized(sequence.shape(), 1, 1)};
        const Value own = emit("stablehlo.dynamic_slice", {now[2 + inputs.size()], zero, position, zero},
                               type, "slice_sizes = " + array_text(type.shape));
        inputs.push_back(flatten(standing_for(own, type)));
      }
      const std::span values = std::span(now).last(recurrence.carried.size());
      std::vector<Tensor> carried;
      for (const Value& value : values)
        carried.push_back(standing_for(value, graph::type_of(recurrence.carried[carried.size()])));
      const auto outputs =
          recurrence.body(inputs, standing_for(now[1], graph::type_of(recurrence.weight)), carried);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        Value& result = now[first_result + i];
        const Value own = compute({expand_dims(outputs[i], 1)})[0];
        result = emit("stablehlo.dynamic_update_slice", {result, own, zero, position, zero}, result.type);
      }
      std::ranges::copy(compute(carried), values.begin());
      now[0] = emit("stablehlo.add", {now[0], splat(1, counter)}, counter);
      return now;
    });
    std::vector<std::string> types(state.size());
    std::ranges::transform(state, types.begin(), &Value::type);
    const Values last = emit_several("stablehlo.while", state, types, {}, condition + ", " + body);
    const std::span results = std::span(last).subspan(first_result, node.results.size());
    return {results.begin(), results.end()};
  }

  Tensor standing_for(const Value& value, const Type& type) {
    Tensor tensor = graph::input("", type);
    values_[graph::id_of(tensor)] = value;
    return tensor;
  }

  Value literal(const Array& array) {
    const Type type{array.dtype(), array.shape()};
    if (array.size() == 0) return splat(0, type);
    const std::string hex = fmt::format("\"0x{:02X}\"", fmt::join(array.bytes(), ""));
    if (type.dtype != DType::boolean) return constant(hex, type_text(type));
    // Versions of MLIR differ on whether raw booleans take a bit or a byte.
    return emit("stablehlo.convert", {constant(hex, tensor_text("ui8", type.shape))}, type);
  }

  Value convert(Value x, const Type& from, const Type& to) {
    if (graph::is_integer(from.dtype) && graph::is_integer(to.dtype))
      return emit("stablehlo.bitcast_convert", {x}, to);
    // XLA may drop a conversion to bf16 that is followed by one back, but never this rounding.
    if (to.dtype == DType::bf16) {
      x = emit("stablehlo.reduce_precision", {x}, from, "exponent_bits = 8 : i32, mantissa_bits = 7 : i32");
    }
    return emit("stablehlo.convert", {x}, to);
  }

  Value slice(const Node& node, const Value& x) {
    const Type& type = node.results[0];
    Shape start(type.shape.size(), 0);
    Shape limit = type.shape;
    start[node.attributes.axis] = node.attributes.start;
    limit[node.attributes.axis] += node.attributes.start;
    return emit("stablehlo.slice", {x}, type,
                fmt::format("start_indices = {}, limit_indices = {}, strides = {}", array_text(start),
                            array_text(limit), array_text(Shape(start.size(), 1))));
  }

  // A gather clamps its indices by itself.
  Value take(const Node& node, const std::vector<Value>& in) {
    const Type& type = node.results[0];
    return emit("stablehlo.gather", in, type,
                "dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], "
                "start_index_map = [0], index_vector_dim = 1>, slice_sizes = " +
                    array_text(Shape{1, type.shape[1]}));
  }

  // A scatter does not: it skips a row whose index is outside.
  Value scatter_add(const Node& node, const std::vector<Value>& in) {
    const Type& type = node.results[0];
    const Type index{DType::i32, {}};
    const Value first = splat(0, index);
    const Value last = splat(static_cast<double>(type.shape[0] - 1), index);
    const Value indices = emit("stablehlo.clamp", {first, in[1], last}, in[1].type);
    return emit("stablehlo.scatter", {in[0], indices, in[2]}, type,
                "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], "
                "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>",
                combiner(Op::add, type.dtype));
  }

  Value reduce(const Node& node, const Value& x, Op combine, double identity) {
    const Type& type = node.results[0];
    return emit("stablehlo.reduce", {x, splat(identity, {type.dtype, {}})}, type,
                "dimensions = " + array_text(Shape{node.attributes.axis}), combiner(combine, type.dtype));
  }

  // One group holds the replicas of all hosts.
  Value collective(Op op, const Value& x, const Type& type) {
    if (replicas_ == 1) return x;
    const std::string groups = fmt::format("replica_groups = dense<[[{}]]> : tensor<1x{}xi64>",
                                           fmt::join(count_up(replicas_), ", "), replicas_);
    if (op == Op::all_gather)
      return emit("stablehlo.all_gather", {x}, type, "all_gather_dim = 0 : i64, " + groups);
    const std::string sum = combiner(Op::add, type.dtype);
    if (op == Op::all_reduce) return emit("stablehlo.all_reduce", {x}, type, groups, sum);
    return emit("stablehlo.reduce_scatter", {x}, type, "scatter_dimension = 0 : i64, " + groups, sum);
  }

  Value matmul(const Node& node, const std::vector<Value>& in) {
    const int leading = node.operands[0].rank() - 2;
    return emit(
        "stablehlo.dot_general", in, node.results[0],
        fmt::format("dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{0}], "
                    "rhs_batching_dimensions = [{0}], lhs_contracting_dimensions = [{1}], "
                    "rhs_contracting_dimensions = [{2}]>, {3}",
                    fmt::join(count_up(leading), ", "), leading + (node.attributes.transpose_a ? 0 : 1),
                    leading + (node.attributes.transpose_b ? 1 : 0),
                    precision_text(node.operands[0].dtype())));
  }

  int replicas_;
  std::map<graph::ValueId, Value> values_;
};

}  // namespace

std::string to_stablehlo(const graph::Program& program, const graph::BackendTraits& traits) {
  program.validate();
  return Emitter(traits.replicas).module(program.rewritten([&](std::span<const Tensor> roots) {
    std::vector kept{Op::convolution,  Op::convolution_input_gradient, Op::convolution_weight_gradient,
                     Op::max_pool,     Op::max_pool_gradient,          Op::lstm,
                     Op::lstm_gradient};
    std::vector<Tensor> lowered = flatten_rows(graph::simplify(roots));
    if (traits.has_flash_attention) {
      lowered = graph::use_flash_attention(lowered);
      kept.insert(kept.end(), {Op::flash_attention, Op::flash_attention_gradient});
    }
    lowered = graph::decompose_except(lowered, kept);
    // The second pass merges what a fused operation and its gradient both compute.
    lowered = graph::simplify(lowered);
    return traits.is_memory_bound ? graph::simplify(round_products(lowered)) : lowered;
  }));
}

}  // namespace levin::pjrt
