#include "pjrt/stablehlo.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <limits>
#include <map>
#include <numeric>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "graph/op_rules.hpp"
#include "graph/rewrite.hpp"
#include "pjrt/cudnn.hpp"
#include "pjrt/rewrites.hpp"

// StableHLO's text has no promise of compatibility. So this keeps to a few long-standing operations, in the
// generic form: "name"(operands) ({region}) {attributes} : (operand types) -> result type.
namespace levin::pjrt {
namespace {

using graph::Node;
using graph::Op;
using graph::Type;

struct Value {
  std::string name;
  std::string type;
};

std::string_view element_text(DType dtype) {
  switch (dtype) {
    case DType::f32: return "f32";
    case DType::bf16: return "bf16";
    case DType::i32: return "i32";
    case DType::u32: return "ui32";
    case DType::boolean: break;
  }
  return "i1";
}

std::string tensor_text(std::string_view element, const Shape& shape) {
  return fmt::format("tensor<{}{}{}>", fmt::join(shape, "x"), shape.empty() ? "" : "x", element);
}

std::string type_text(const Type& type) { return tensor_text(element_text(type.dtype), type.shape); }

template <class Integers>
std::string array_text(const Integers& values) {
  return fmt::format("array<i64{}{}>", values.empty() ? "" : ": ", fmt::join(values, ", "));
}

// Floats go by their bits, which is exact and covers the infinities and NaN.
std::string scalar_text(double value, DType dtype) {
  switch (dtype) {
    case DType::f32: return fmt::format("0x{:08X}", std::bit_cast<std::uint32_t>(static_cast<float>(value)));
    case DType::bf16: return fmt::format("0x{:04X}", to_bf16(static_cast<float>(value)));
    case DType::i32: return std::to_string(static_cast<std::int32_t>(static_cast<std::int64_t>(value)));
    case DType::u32: return std::to_string(static_cast<std::uint32_t>(static_cast<std::int64_t>(value)));
    case DType::boolean: break;
  }
  return value != 0 ? "true" : "false";
}

std::string joined(const std::vector<Value>& values, std::string Value::*part) {
  std::string text;
  for (const Value& value : values) text += (text.empty() ? "" : ", ") + value.*part;
  return text;
}

Shape count_up(std::int64_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::string_view twin_of(Op op) {
  const std::string_view name = graph::rules_of(op).stablehlo;
  if (name.empty()) fail("the operation {} has no StableHLO form", graph::name_of(op));
  return name;
}

class Emitter {
 public:
  explicit Emitter(int replicas) : replicas_(replicas) {}

  std::string module(const graph::Program& program) {
    const std::string signature = arguments(program);
    const std::vector<Tensor> roots = program.roots();
    for (const auto& node : graph::nodes_behind(roots)) {
      if (graph::is_fused(node->op)) {
        call_cudnn(*node);
      } else if (node->op != Op::input) {
        values_[{node->serial}] = lower(*node, values_of(node->operands));
      }
    }
    const std::vector<Value> results = values_of(roots);
    return fmt::format(
        "module @levin attributes {{mhlo.num_partitions = 1 : i32, mhlo.num_replicas = {0} : i32}} {{\n"
        "func.func public @main({1}\n) -> ({2}) {{\n{3}  \"func.return\"({4}) : ({2}) -> ()\n}}\n}}\n",
        replicas_, signature, joined(results, &Value::type), body_, joined(results, &Value::name));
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

  void call_cudnn(const Node& node) {
    const CudnnCall call = cudnn_call(node);
    std::vector<Value> in;
    in.reserve(call.operands.size());
    for (const int index : call.operands) in.push_back(values_.at(graph::id_of(node.operands[index])));
    const std::int64_t number = count_++;
    std::vector<Value> out;
    out.reserve(call.results.size());
    for (const Type& type : call.results)
      out.push_back({fmt::format("%{}#{}", number, out.size()), type_text(type)});
    body_ += fmt::format("  %{}:{} = \"stablehlo.custom_call\"({}) {{{}}} : ({}) -> ({}, tensor<0xui8>)\n",
                         number, out.size() + 1, joined(in, &Value::name), call.attributes,
                         joined(in, &Value::type), joined(out, &Value::type));
    for (int i = 0; i < std::ssize(out); ++i) {
      const Type& type = node.results[i];
      values_[{node.serial, i}] = type.shape.size() == 4 ? transpose(out[i], type, {0, 2, 1, 3}) : out[i];
    }
  }

  Value transpose(const Value& x, const Type& type, const std::vector<int>& order) {
    return emit("stablehlo.transpose", {x}, type, "permutation = " + array_text(order));
  }

  Value emit(std::string_view operation, const std::vector<Value>& operands, std::string type,
             std::string_view attributes = {}, std::string_view region = {}) {
    Value result{fmt::format("%{}", count_++), std::move(type)};
    body_ +=
        fmt::format("  {} = \"{}\"({}){}", result.name, operation, joined(operands, &Value::name), region);
    if (!attributes.empty()) body_ += fmt::format(" {{{}}}", attributes);
    body_ += fmt::format(" : ({}) -> {}\n", joined(operands, &Value::type), result.type);
    return result;
  }

  Value emit(std::string_view operation, const std::vector<Value>& operands, const Type& type,
             std::string_view attributes = {}, std::string_view region = {}) {
    return emit(operation, operands, type_text(type), attributes, region);
  }

  static std::string combiner(Op op, DType dtype) {
    return fmt::format(
        " ({{^bb0(%a: {0}, %b: {0}): %c = \"{1}\"(%a, %b) : ({0}, {0}) -> {0} "
        "\"stablehlo.return\"(%c) : ({0}) -> ()}})",
        type_text({dtype, {}}), twin_of(op));
  }

  Value constant(std::string_view elements, const std::string& type) {
    return emit("stablehlo.constant", {}, type, fmt::format("value = dense<{}> : {}", elements, type));
  }

  Value broadcast(const Value& x, const Type& type, const Shape& axes) {
    return emit("stablehlo.broadcast_in_dim", {x}, type, "broadcast_dimensions = " + array_text(axes));
  }

  Value splat(double value, const Type& type) {
    const Value scalar = constant(scalar_text(value, type.dtype), type_text({type.dtype, {}}));
    return type.shape.empty() ? scalar : broadcast(scalar, type, {});
  }

  Value literal(const Array& array) {
    const Type type{array.dtype(), array.shape()};
    if (array.size() == 0) return splat(0, type);
    const std::string hex = fmt::format("\"0x{:02X}\"", fmt::join(array.bytes(), ""));
    if (type.dtype != DType::boolean) return constant(hex, type_text(type));
    // Versions of MLIR differ on whether raw booleans take a bit or a byte.
    return emit("stablehlo.convert", {constant(hex, tensor_text("ui8", type.shape))}, type);
  }

  Value compare(std::string_view direction, const std::vector<Value>& in, const Type& type) {
    return emit("stablehlo.compare", in, type,
                fmt::format("comparison_direction = #stablehlo<comparison_direction {}>", direction));
  }

  Value convert(Value x, const Type& from, const Type& to) {
    const auto is_integer = [](const Type& type) {
      return type.dtype == DType::i32 || type.dtype == DType::u32;
    };
    if (is_integer(from) && is_integer(to)) return emit("stablehlo.bitcast_convert", {x}, to);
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

  // At the default precision, a TPU would round f32 operands to bf16, and a GPU to tf32.
  Value matmul(const Node& node, const std::vector<Value>& in) {
    const int leading = node.operands[0].rank() - 2;
    return emit(
        "stablehlo.dot_general", in, node.results[0],
        fmt::format("dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{0}], "
                    "rhs_batching_dimensions = [{0}], lhs_contracting_dimensions = [{1}], "
                    "rhs_contracting_dimensions = [{2}]>, "
                    "precision_config = [#stablehlo<precision {3}>, #stablehlo<precision {3}>]",
                    fmt::join(count_up(leading), ", "), leading + (node.attributes.transpose_a ? 0 : 1),
                    leading + (node.attributes.transpose_b ? 1 : 0),
                    node.operands[0].dtype() == DType::f32 ? "HIGHEST" : "DEFAULT"));
  }

  int replicas_;
  std::int64_t count_ = 0;
  std::string body_;
  std::map<graph::ValueId, Value> values_;
};

}  // namespace

std::string to_stablehlo(const graph::Program& program, const graph::BackendTraits& traits) {
  program.validate();
  return Emitter(traits.replicas).module(program.rewritten([&](std::span<const Tensor> roots) {
    constexpr std::array kOfCudnn{Op::flash_attention, Op::flash_attention_gradient};
    std::vector<Tensor> lowered = flatten_rows(graph::simplify(roots));
    lowered = traits.has_flash_attention
                  ? graph::decompose_except(graph::use_flash_attention(lowered), kOfCudnn)
                  : graph::decompose(lowered);
    // The second pass merges what a fused operation and its gradient both compute.
    lowered = graph::simplify(lowered);
    return traits.is_memory_bound ? graph::simplify(round_products(lowered)) : lowered;
  }));
}

}  // namespace levin::pjrt
