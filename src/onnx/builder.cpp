// The field numbers are those of onnx.proto.

#include "onnx/builder.hpp"

#include <algorithm>
#include <optional>
#include <ranges>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "formats/protobuf.hpp"
#include "levin/version.hpp"

namespace levin::onnx {
namespace {

using formats::ProtoWriter;

// The first operator set with bitwise operations, and the version of the format that came with it.
constexpr int kOperatorSet = 18;
constexpr int kFormatVersion = 8;

// Protocol Buffers read no message of 2 GiB. A runtime also copies the model, with changes of its own.
constexpr std::size_t kMostBytes = 2'000'000'000;

// Shape inference reads small constants, and only from the model's own file.
constexpr std::size_t kLeastExternalBytes = 1024;
constexpr std::int64_t kExternalAlignment = 4096;

enum class AttributeType : std::uint8_t { number = 1, integer = 2, text = 3, graph = 5, integers = 7 };

constexpr int kGraphInitializer = 5;
constexpr int kTensorRawData = 9;

ProtoWriter attribute(std::string_view name, AttributeType type) {
  return ProtoWriter().add_bytes(1, name).add_integer(20, static_cast<int>(type));
}

ProtoWriter value_info(const Port& port) {
  ProtoWriter shape;
  for (const Size& size : port.shape) {
    ProtoWriter dimension;
    if (size.is_fixed()) dimension.add_integer(1, size.constant_term());  // dim_value
    if (size == examples()) dimension.add_bytes(2, "batch");              // dim_param
    if (size == length()) dimension.add_bytes(2, "length");
    shape.add_message(1, dimension);
  }
  const ProtoWriter tensor = ProtoWriter().add_integer(1, static_cast<int>(port.type)).add_message(2, shape);
  return ProtoWriter().add_bytes(1, port.name).add_message(2, ProtoWriter().add_message(1, tensor));
}

// A `TensorProto` without its values.
ProtoWriter tensor_header(const Name& name, const Constant& constant) {
  ProtoWriter tensor;
  for (const std::int64_t size : constant.shape) tensor.add_integer(1, size);
  return tensor.add_integer(2, static_cast<int>(constant.type)).add_bytes(8, name);
}

class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path path) : path_(std::move(path)), file_(path_) {}

  void add(std::string_view bytes, ProtoWriter& tensor) {
    const std::int64_t offset = round_up(size_, kExternalAlignment);
    file_.write(std::string(offset - size_, '\0'));
    file_.write(bytes);
    size_ = offset + std::ssize(bytes);
    const auto entry = [&](std::string_view key, const std::string& value) {
      tensor.add_message(13, ProtoWriter().add_bytes(1, key).add_bytes(2, value));  // external_data
    };
    entry("location", path_.filename());
    entry("offset", std::to_string(offset));
    entry("length", std::to_string(bytes.size()));
    tensor.add_integer(14, 1);  // data_location
  }

  const std::filesystem::path& commit() {
    file_.commit();
    return path_;
  }

 private:
  std::filesystem::path path_;
  AtomicFile file_;
  std::int64_t size_ = 0;
};

}  // namespace

Attribute Attribute::integer(std::string_view name, std::int64_t value) {
  return {attribute(name, AttributeType::integer).add_integer(3, value).bytes()};
}

Attribute Attribute::integers(std::string_view name, const std::vector<std::int64_t>& values) {
  ProtoWriter message = attribute(name, AttributeType::integers);
  for (const std::int64_t value : values) message.add_integer(8, value);
  return {message.bytes()};
}

Attribute Attribute::number(std::string_view name, float value) {
  return {attribute(name, AttributeType::number).add_float(2, value).bytes()};
}

Attribute Attribute::text(std::string_view name, std::string_view value) {
  return {attribute(name, AttributeType::text).add_bytes(4, value).bytes()};
}

Attribute Attribute::graph(std::string_view name, const Builder& body) {
  return {attribute(name, AttributeType::graph).add_bytes(6, body.message()).bytes()};
}

Name Builder::new_name(std::string_view label) {
  return fmt::format("{}{}_{}", prefix_, label, names_made_++);
}

Name Builder::input(Port port) { return inputs_.emplace_back(std::move(port)).name; }

void Builder::output(Port port, const Name& value) {
  const ProtoWriter node = ProtoWriter()
                               .add_bytes(1, value)
                               .add_bytes(2, port.name)
                               .add_bytes(3, new_name("Identity"))
                               .add_bytes(4, "Identity");
  nodes_.push_back({node.bytes(), {value}, {port.name}});
  outputs_.push_back(std::move(port));
}

std::vector<Name> Builder::add(std::string_view op, std::vector<Name> inputs,
                               const std::vector<Attribute>& attributes, int results) {
  ProtoWriter message;
  for (const Name& input : inputs) message.add_bytes(1, input);
  message.add_bytes(4, op);
  for (const Attribute& attribute : attributes) message.add_bytes(5, attribute.message);
  const auto [known, is_new] = nodes_by_work_.try_emplace(message.bytes(), nodes_.size());
  if (!is_new) return nodes_[known->second].results;
  std::vector<Name> names(results);
  for (Name& name : names) {
    name = new_name(op);
    message.add_bytes(2, name);
  }
  nodes_.push_back({message.add_bytes(3, new_name(op)).bytes(), std::move(inputs), names});
  return names;
}

Name Builder::add(std::string_view op, std::vector<Name> inputs, const std::vector<Attribute>& attributes) {
  return add(op, std::move(inputs), attributes, 1).front();
}

Name Builder::cast(const Name& x, ElementType type) {
  return add("Cast", {x}, {Attribute::integer("to", static_cast<int>(type))});
}

Name Builder::transpose(const Name& x, const std::vector<std::int64_t>& order) {
  return add("Transpose", {x}, {Attribute::integers("perm", order)});
}

Name Builder::unsqueeze(const Name& x, const std::vector<std::int64_t>& axes) {
  return add("Unsqueeze", {x, integers(axes)});
}

Name Builder::constant(Constant values, std::string_view label) {
  const std::size_t hash = std::hash<std::string>()(values.bytes);
  const auto [first, last] = constants_by_hash_.equal_range(hash);
  for (auto known = first; known != last; ++known) {
    if (constants_[known->second].second == values) return constants_[known->second].first;
  }
  constants_by_hash_.emplace(hash, constants_.size());
  return constants_.emplace_back(new_name(label.empty() ? "Constant" : label), std::move(values)).first;
}

Name Builder::integers(const std::vector<std::int64_t>& values) {
  return constant(Constant::of(ElementType::i64, {std::ssize(values)}, std::span(values)));
}

Name Builder::scalar(ElementType type, double value) {
  const auto as = [&]<class Number>(const Number number) {
    return constant(Constant::of(type, {}, std::span(&number, 1)));
  };
  if (type == ElementType::f32) return as(static_cast<float>(value));
  return type == ElementType::i32 ? as(static_cast<std::int32_t>(value))
                                  : as(static_cast<std::int64_t>(value));
}

std::set<Name> Builder::used_names() const {
  std::set<Name> used;
  for (const Port& port : outputs_) used.insert(port.name);
  for (const Node& node : std::views::reverse(nodes_)) {
    if (std::ranges::none_of(node.results, [&](const Name& name) { return used.contains(name); })) continue;
    used.insert(node.results.begin(), node.results.end());
    used.insert(node.reads.begin(), node.reads.end());
  }
  return used;
}

std::vector<Name> Builder::used_inputs() const {
  const std::set<Name> used = used_names();
  std::vector<Name> names;
  for (const Port& port : inputs_) {
    if (used.contains(port.name)) names.push_back(port.name);
  }
  return names;
}

std::string Builder::message_without_constants(const std::set<Name>& used) const {
  ProtoWriter graph;
  for (const Node& node : nodes_) {
    if (used.contains(node.results.front())) graph.add_bytes(1, node.message);
  }
  graph.add_bytes(2, "levin");
  for (const Port& port : inputs_) {
    if (used.contains(port.name)) graph.add_message(11, value_info(port));
  }
  for (const Port& port : outputs_) graph.add_message(12, value_info(port));
  return graph.bytes();
}

std::string Builder::message() const {
  ProtoWriter initializers;
  for (const auto& [name, constant] : constants_)
    initializers.add_message(kGraphInitializer,
                             tensor_header(name, constant).add_bytes(kTensorRawData, constant.bytes));
  return message_without_constants(used_names()) + initializers.bytes();
}

// The weights go from where they are to the file, and are in no message in memory.
std::vector<std::filesystem::path> Builder::write(const std::filesystem::path& file,
                                                  bool external_data) const {
  const std::set<Name> used = used_names();
  const std::string nodes = message_without_constants(used);
  std::size_t weight_bytes = 0;
  for (const auto& [name, constant] : constants_)
    weight_bytes += used.contains(name) ? constant.bytes.size() : 0;

  AtomicFile model(file);
  std::optional<ExternalData> data;
  if (external_data || nodes.size() + weight_bytes > kMostBytes) data.emplace(file.string() + "_data");
  std::vector<std::pair<std::string, std::string_view>> initializers;  // Each one's start, and its values.
  std::size_t graph_bytes = nodes.size();
  for (const auto& [name, constant] : constants_) {
    if (!used.contains(name)) continue;
    ProtoWriter tensor = tensor_header(name, constant);
    std::string_view values = constant.bytes;
    if (data && values.size() >= kLeastExternalBytes) {
      data->add(std::exchange(values, {}), tensor);
    } else {
      tensor.start_bytes(kTensorRawData, values.size());
    }
    const ProtoWriter field =
        ProtoWriter().start_bytes(kGraphInitializer, tensor.bytes().size() + values.size());
    graph_bytes +=
        initializers.emplace_back(field.bytes() + tensor.bytes(), values).first.size() + values.size();
  }

  model.write(ProtoWriter()
                  .add_integer(1, kFormatVersion)
                  .add_bytes(2, "levin")  // producer_name
                  .add_bytes(3, version())
                  .add_message(8, ProtoWriter().add_bytes(1, "").add_integer(2, kOperatorSet))
                  .start_bytes(7, graph_bytes)
                  .bytes());
  model.write(nodes);
  for (const auto& [start, values] : initializers) {
    model.write(start);
    model.write(values);
  }
  std::vector files{file};
  if (data) files.push_back(data->commit());
  model.commit();
  return files;
}

}  // namespace levin::onnx
