#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "levin/array.hpp"
#include "onnx/size.hpp"

/// An ONNX graph, and its file. It knows nothing of Levin's operations.
namespace levin::onnx {

/// Of a value in the graph.
using Name = std::string;

/// The numbers of `TensorProto.DataType`.
enum class ElementType : std::uint8_t { f32 = 1, i8 = 3, i32 = 6, i64 = 7, boolean = 9, f16 = 10, bf16 = 16 };

class Builder;

struct Attribute {
  static Attribute integer(std::string_view name, std::int64_t value);
  static Attribute integers(std::string_view name, const std::vector<std::int64_t>& values);
  static Attribute number(std::string_view name, float value);
  static Attribute text(std::string_view name, std::string_view value);
  static Attribute graph(std::string_view name, const Builder& body);

  std::string message;
};

struct Constant {
  template <class Number>
  static Constant of(ElementType type, Shape shape, std::span<const Number> values) {
    return {type, std::move(shape), {reinterpret_cast<const char*>(values.data()), values.size_bytes()}};
  }

  bool operator==(const Constant&) const = default;

  ElementType type = ElementType::f32;
  Shape shape;
  std::string bytes;
};

/// An input or an output.
struct Port {
  Name name;
  ElementType type = ElementType::f32;
  Sizes shape;
};

/// Equal nodes and equal constants are made once, and only what an output needs is written.
class Builder {
 public:
  /// The names that it makes start with `prefix`, which tells a loop's body from the graph around it.
  explicit Builder(std::string prefix = "/") : prefix_(std::move(prefix)) {}

  Name input(Port port);
  void output(Port port, const Name& value);

  Name add(std::string_view op, std::vector<Name> inputs, const std::vector<Attribute>& attributes = {});
  std::vector<Name> add(std::string_view op, std::vector<Name> inputs,
                        const std::vector<Attribute>& attributes, int results);
  Name cast(const Name& x, ElementType type);
  Name transpose(const Name& x, const std::vector<std::int64_t>& order);
  Name unsqueeze(const Name& x, const std::vector<std::int64_t>& axes);

  /// `label` goes into its name, for those who look at the graph.
  Name constant(Constant values, std::string_view label = {});
  Name integers(const std::vector<std::int64_t>& values);
  /// Of `f32`, `i32` or `i64`.
  Name scalar(ElementType type, double value);

  /// Those that the outputs depend on.
  std::vector<Name> used_inputs() const;

  /// A `GraphProto` with its constants.
  std::string message() const;

  /// Gives the files that it wrote.
  std::vector<std::filesystem::path> write(const std::filesystem::path& file, bool external_data) const;

 private:
  struct Node {
    std::string message;
    std::vector<Name> reads;
    std::vector<Name> results;
  };

  Name new_name(std::string_view label);
  std::set<Name> used_names() const;
  std::string message_without_constants(const std::set<Name>& used) const;

  std::string prefix_;
  int names_made_ = 0;
  std::vector<Port> inputs_, outputs_;
  std::vector<Node> nodes_;
  std::map<std::string, std::size_t> nodes_by_work_;
  std::vector<std::pair<Name, Constant>> constants_;
  std::multimap<std::size_t, std::size_t> constants_by_hash_;
};

}  // namespace levin::onnx
