#include "onnx/values.hpp"

#include <algorithm>

#include "cpu/backend.hpp"
#include "nn/parameter.hpp"
#include "train/step/host_run.hpp"

namespace levin::onnx {
namespace {

Constant constant_of(const Array& array, Shape shape) {
  const ElementType type = element_type_of(array.dtype());
  if (array.dtype() == DType::u32) {
    const auto values = array.values<std::uint32_t>();
    const std::vector<std::int64_t> wide(values.begin(), values.end());
    return Constant::of(type, std::move(shape), std::span(wide));
  }
  return Constant::of(type, std::move(shape),
                      (type == ElementType::f32 ? array.cast(DType::f32) : array).bytes());
}

// With -1 for a size that is not fixed.
Shape fixed_sizes(const Sizes& sizes) {
  Shape shape;
  for (const Size& size : sizes) shape.push_back(size.is_fixed() ? size.constant_term() : -1);
  return shape;
}

}  // namespace

ElementType element_type_of(DType dtype) {
  switch (dtype) {
    case DType::i32: return ElementType::i32;
    case DType::u32: return ElementType::i64;
    case DType::boolean: return ElementType::boolean;
    default: return ElementType::f32;
  }
}

bool is_single(const Sizes& shape) { return std::ranges::count(shape, Size(1)) == std::ssize(shape); }

bool is_row(const Sizes& shape) { return !shape.empty() && is_single({shape.begin(), shape.end() - 1}); }

Values::Values() : host_(cpu::make_backend(1)) {}

Name Values::size(const Size& size) {
  Name sum;
  for (int examples_power = 0; examples_power < 3; ++examples_power) {
    for (int length_power = 0; length_power < 3; ++length_power) {
      const std::int64_t coefficient = size.terms[examples_power][length_power];
      if (coefficient == 0) continue;
      const int degree = examples_power + length_power;
      Name term = coefficient == 1 && degree > 0 ? "" : integers({coefficient});
      for (int factor = 0; factor < degree; ++factor) {
        const Name axis =
            add("Gather", {add("Shape", {sized_input_}), integers({factor < examples_power ? 0 : 1})});
        term = term.empty() ? axis : add("Mul", {term, axis});
      }
      sum = sum.empty() ? term : add("Add", {sum, term});
    }
  }
  return sum.empty() ? integers({0}) : sum;
}

Name Values::sizes(const Sizes& shape) {
  if (std::ranges::all_of(shape, &Size::is_fixed)) return integers(fixed_sizes(shape));
  std::vector<Name> parts;
  for (const Size& each : shape) parts.push_back(size(each));
  return parts.size() == 1 ? parts.front() : add("Concat", parts, {Attribute::integer("axis", 0)});
}

Name Values::range(const Size& count) {
  const Name limit = add("Squeeze", {size(count), integers({0})});
  return add("Range", {scalar(ElementType::i64, 0), limit, scalar(ElementType::i64, 1)});
}

Name Values::reshape(const Name& x, const Sizes& shape) {
  const Shape fixed = fixed_sizes(shape);
  if (std::ranges::count(fixed, -1) <= 1 && std::ranges::count(fixed, 0) == 0)
    return add("Reshape", {x, integers(fixed)});
  return add("Reshape", {x, sizes(shape)}, {Attribute::integer("allowzero", 1)});
}

Name Values::in_form(const Value& x, const Sizes& form) {
  if (x.weights.defined())
    return constant(constant_of(compute(x.weights), fixed_sizes(form)), graph::source_name(x.weights));
  return x.held == form ? x.name : reshape(x.name, form);
}

Value Values::expanded(const Value& x) {
  if (x.compact == x.shape) return x;
  return Value::of(add("Expand", {in_form(x, x.compact), sizes(x.shape)}), x.shape);
}

Array Values::compute(const Tensor& weights) {
  const graph::Node& node = graph::node_of(weights);
  if (node.op == graph::Op::input) return nn::parameter_of(weights)->get();
  if (node.op == graph::Op::reshape) return compute(node.operands[0]).reshape(weights.shape());
  const graph::Program program{graph::inputs_behind({&weights, 1}), {weights}};
  std::vector<Array> parameters;
  parameters.reserve(program.inputs.size());
  for (const Tensor& input : program.inputs) parameters.push_back(compute(input));
  return train::run_once(*host_, *host_->compile(program), parameters).front();
}

}  // namespace levin::onnx
