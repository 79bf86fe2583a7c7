#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/node.hpp"

/// StableHLO's text has no promise of compatibility. So Levin keeps to a few long-standing operations, in the
/// generic form: "name"(operands) ({region}) {attributes} : (operand types) -> result type.
namespace levin::pjrt {

struct Value {
  std::string name;
  std::string type;
};

using Values = std::vector<Value>;

std::string tensor_text(std::string_view element, const Shape& shape);
std::string type_text(const graph::Type& type);
std::string array_text(const Shape& values);
std::string joined(const Values& values, std::string Value::*part);
Shape count_up(std::int64_t count);

/// The StableHLO operation that is the same as `op`.
std::string_view twin_of(graph::Op op);

/// A region that combines two scalars by `op`.
std::string combiner(graph::Op op, DType dtype);

/// The attribute of a product whose operands have this type.
std::string precision_text(DType operands);

/// The operations of a function, as they are written.
class MlirText {
 public:
  const std::string& text() const { return text_; }

  Value emit(std::string_view operation, const Values& operands, std::string type,
             std::string_view attributes = {}, std::string_view regions = {});
  Value emit(std::string_view operation, const Values& operands, const graph::Type& type,
             std::string_view attributes = {}, std::string_view regions = {});
  Values emit_several(std::string_view operation, const Values& operands,
                      const std::vector<std::string>& types, std::string_view attributes = {},
                      std::string_view regions = {});

  Value constant(std::string_view elements, const std::string& type);
  Value splat(double value, const graph::Type& type);
  Value broadcast(const Value& x, const graph::Type& type, const Shape& axes);
  Value transpose(const Value& x, const graph::Type& type, const std::vector<int>& order);
  Value compare(std::string_view direction, const Values& operands, const graph::Type& type);

  /// The text of a region whose arguments have the types of `like`. `body` takes them, writes its operations
  /// here, and gives its results.
  std::string region(const Values& like, const std::function<Values(const Values&)>& body);

 private:
  std::string new_name() { return '%' + std::to_string(count_++); }
  void write(std::string_view results, std::string_view operation, const Values& operands,
             std::string_view types, std::string_view attributes, std::string_view regions);

  std::int64_t count_ = 0;
  std::string text_;
};

}  // namespace levin::pjrt
