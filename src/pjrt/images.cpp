#include "pjrt/images.hpp"

#include <fmt/core.h>

#include <limits>

namespace levin::pjrt {
namespace {

using graph::Op;
using graph::Patches;
using Pair = Patches::Pair;

// All three operations are one of these, with the operands' axes in other roles.
struct Convolution {
  std::string_view axes;
  Pair stride{1, 1}, before{}, after{}, input_dilation{1, 1}, filter_dilation{1, 1};
  int feature_groups = 1;
  int batch_groups = 1;

  std::string attributes(DType operands) const {
    const auto text = [](const Pair& pair) { return array_text({pair[0], pair[1]}); };
    return fmt::format(
        "dimension_numbers = #stablehlo.conv<{}>, window_strides = {}, padding = dense<[[{}, {}], [{}, {}]]> "
        ": "
        "tensor<2x2xi64>, lhs_dilation = {}, rhs_dilation = {}, feature_group_count = {} : i64, "
        "batch_group_count = {} : i64, {}",
        axes, text(stride), before[0], after[0], before[1], after[1], text(input_dilation),
        text(filter_dilation), feature_groups, batch_groups, precision_text(operands));
  }
};

Convolution convolution_of(Op op, const Patches& patches) {
  if (op == Op::convolution) {
    return {"[b, 0, 1, f]x[o, i, 0, 1]->[b, 0, 1, f]",
            patches.stride,
            patches.padding,
            patches.padding,
            {1, 1},
            patches.dilation,
            patches.groups};
  }
  Convolution own = op == Op::convolution_input_gradient
                        ? Convolution{.axes = "[b, 0, 1, f]x[i, o, 0, 1]->[b, 0, 1, f]",
                                      .input_dilation = patches.stride,
                                      .filter_dilation = patches.dilation,
                                      .feature_groups = patches.groups}
                        : Convolution{.axes = "[f, 0, 1, b]x[i, 0, 1, o]->[f, b, 0, 1]",
                                      .stride = patches.dilation,
                                      .filter_dilation = patches.stride,
                                      .batch_groups = patches.groups};
  for (const int axis : {0, 1}) {
    const int padding = patches.padding[axis];
    const int outputs_reach = (patches.count(axis) - 1) * patches.stride[axis] + 1;
    const bool of_input = op == Op::convolution_input_gradient;
    own.before[axis] = of_input ? patches.reach(axis) - 1 - padding : padding;
    own.after[axis] = of_input ? patches.image[axis] + padding - outputs_reach
                               : outputs_reach + patches.reach(axis) - 1 - patches.image[axis] - padding;
  }
  return own;
}

// For the input's gradient: turned by half a circle, and as [out / groups, in, height, width].
Value backward_filters(MlirText& text, const Value& weight, const graph::Type& type, int groups) {
  Value turned = text.emit("stablehlo.reverse", {weight}, type, "dimensions = " + array_text({2, 3}));
  if (groups == 1) return turned;
  const std::int64_t outputs = type.shape[0] / groups;
  const std::int64_t inputs = type.shape[1];
  const std::int64_t elements = type.shape[2] * type.shape[3];
  turned =
      text.emit("stablehlo.reshape", {turned}, graph::Type{type.dtype, {groups, outputs, inputs * elements}});
  turned = text.transpose(turned, {type.dtype, {outputs, groups, inputs * elements}}, {1, 0, 2});
  return text.emit("stablehlo.reshape", {turned},
                   graph::Type{type.dtype, {outputs, groups * inputs, type.shape[2], type.shape[3]}});
}

}  // namespace

Value lower_convolution(MlirText& text, const graph::Node& node, const Values& operands) {
  const Patches& patches = node.attributes.patches;
  const graph::Type second = graph::type_of(node.operands[1]);
  const Value filters = node.op == Op::convolution_input_gradient
                            ? backward_filters(text, operands[1], second, patches.groups)
                            : operands[1];
  return text.emit("stablehlo.convolution", {operands[0], filters}, node.results[0],
                   convolution_of(node.op, patches).attributes(second.dtype));
}

Value lower_max_pool(MlirText& text, const graph::Node& node, const Values& operands) {
  const Patches& patches = node.attributes.patches;
  const std::string windows = fmt::format(
      "window_dimensions = {0}, window_strides = {1}, padding = dense<[[0, 0], [{2}, {2}], [{3}, {3}], [0, "
      "0]]> : "
      "tensor<4x2xi64>",
      array_text({1, patches.size[0], patches.size[1], 1}),
      array_text({1, patches.stride[0], patches.stride[1], 1}), patches.padding[0], patches.padding[1]);
  const graph::Type scalar{DType::f32, {}};
  if (node.op == Op::max_pool) {
    return text.emit("stablehlo.reduce_window",
                     {operands[0], text.splat(-std::numeric_limits<double>::infinity(), scalar)},
                     node.results[0], windows, combiner(Op::maximum, DType::f32));
  }
  const Value zero = text.splat(0, scalar);
  const std::string keeps_first = text.region({zero, zero}, [&](const Values& pair) {
    return Values{text.compare("GE", pair, {DType::boolean, {}})};
  });
  return text.emit("stablehlo.select_and_scatter", {operands[0], operands[2], zero}, node.results[0], windows,
                   keeps_first + ", " + combiner(Op::add, DType::f32));
}

}  // namespace levin::pjrt
