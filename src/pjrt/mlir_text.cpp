#include "pjrt/mlir_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "graph/op_rules.hpp"

namespace levin::pjrt {
namespace {

using graph::Op;
using graph::Type;

std::string_view element_text(DType dtype) {
  switch (dtype) {
    case DType::f32: return "f32";
    case DType::bf16: return "bf16";
    case DType::f16: return "f16";
    case DType::i32: return "i32";
    case DType::u32: return "ui32";
    case DType::boolean: break;
  }
  return "i1";
}

// Floats go by their bits, which is exact and covers the infinities and NaN.
std::string scalar_text(double value, DType dtype) {
  switch (dtype) {
    case DType::f32: return fmt::format("0x{:08X}", std::bit_cast<std::uint32_t>(static_cast<float>(value)));
    case DType::bf16: return fmt::format("0x{:04X}", to_bf16(static_cast<float>(value)));
    case DType::f16: return fmt::format("0x{:04X}", to_f16(static_cast<float>(value)));
    case DType::i32: return std::to_string(static_cast<std::int32_t>(static_cast<std::int64_t>(value)));
    case DType::u32: return std::to_string(static_cast<std::uint32_t>(static_cast<std::int64_t>(value)));
    case DType::boolean: break;
  }
  return value != 0 ? "true" : "false";
}

}  // namespace

std::string tensor_text(std::string_view element, const Shape& shape) {
  return fmt::format("tensor<{}{}{}>", fmt::join(shape, "x"), shape.empty() ? "" : "x", element);
}

std::string type_text(const Type& type) { return tensor_text(element_text(type.dtype), type.shape); }

std::string array_text(const Shape& values) {
  return fmt::format("array<i64{}{}>", values.empty() ? "" : ": ", fmt::join(values, ", "));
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

std::string combiner(Op op, DType dtype) {
  return fmt::format(
      "{{^bb0(%a: {0}, %b: {0}): %c = \"{1}\"(%a, %b) : ({0}, {0}) -> {0} "
      "\"stablehlo.return\"(%c) : ({0}) -> ()}}",
      type_text({dtype, {}}), twin_of(op));
}

// At the default precision, a TPU would round f32 operands to bf16, and a GPU to tf32.
std::string precision_text(DType operands) {
  return fmt::format("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
                     operands == DType::f32 ? "HIGHEST" : "DEFAULT");
}

void MlirText::write(std::string_view results, std::string_view operation, const Values& operands,
                     std::string_view types, std::string_view attributes, std::string_view regions) {
  text_ += fmt::format("  {} = \"{}\"({})", results, operation, joined(operands, &Value::name));
  if (!regions.empty()) text_ += fmt::format(" ({})", regions);
  if (!attributes.empty()) text_ += fmt::format(" {{{}}}", attributes);
  text_ += fmt::format(" : ({}) -> {}\n", joined(operands, &Value::type), types);
}

Value MlirText::emit(std::string_view operation, const Values& operands, std::string type,
                     std::string_view attributes, std::string_view regions) {
  Value result{new_name(), std::move(type)};
  write(result.name, operation, operands, result.type, attributes, regions);
  return result;
}

Value MlirText::emit(std::string_view operation, const Values& operands, const Type& type,
                     std::string_view attributes, std::string_view regions) {
  return emit(operation, operands, type_text(type), attributes, regions);
}

Values MlirText::emit_several(std::string_view operation, const Values& operands,
                              const std::vector<std::string>& types, std::string_view attributes,
                              std::string_view regions) {
  const std::string name = new_name();
  Values results;
  for (const std::string& type : types) results.push_back({fmt::format("{}#{}", name, results.size()), type});
  write(fmt::format("{}:{}", name, types.size()), operation, operands,
        fmt::format("({})", fmt::join(types, ", ")), attributes, regions);
  return results;
}

Value MlirText::constant(std::string_view elements, const std::string& type) {
  return emit("stablehlo.constant", {}, type, fmt::format("value = dense<{}> : {}", elements, type));
}

Value MlirText::splat(double value, const Type& type) {
  const Value scalar = constant(scalar_text(value, type.dtype), type_text({type.dtype, {}}));
  return type.shape.empty() ? scalar : broadcast(scalar, type, {});
}

Value MlirText::broadcast(const Value& x, const Type& type, const Shape& axes) {
  return emit("stablehlo.broadcast_in_dim", {x}, type, "broadcast_dimensions = " + array_text(axes));
}

Value MlirText::transpose(const Value& x, const Type& type, const std::vector<int>& order) {
  return emit("stablehlo.transpose", {x}, type, "permutation = " + array_text({order.begin(), order.end()}));
}

Value MlirText::compare(std::string_view direction, const Values& operands, const Type& type) {
  return emit("stablehlo.compare", operands, type,
              fmt::format("comparison_direction = #stablehlo<comparison_direction {}>", direction));
}

std::string MlirText::region(const Values& like, const std::function<Values(const Values&)>& body) {
  Values arguments = like;
  std::vector<std::string> declarations;
  for (Value& argument : arguments) {
    argument.name = new_name();
    declarations.push_back(argument.name + ": " + argument.type);
  }
  std::string outside = std::exchange(text_, {});
  const Values results = body(arguments);
  return fmt::format("{{^bb0({}):\n{}  \"stablehlo.return\"({}) : ({}) -> ()}}",
                     fmt::join(declarations, ", "), std::exchange(text_, std::move(outside)),
                     joined(results, &Value::name), joined(results, &Value::type));
}

}  // namespace levin::pjrt
