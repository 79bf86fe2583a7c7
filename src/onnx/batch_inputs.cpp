#include "onnx/batch_inputs.hpp"

#include <algorithm>
#include <numeric>

#include "graph/internal_ops.hpp"

namespace levin::onnx {
namespace {

Value write_field(Values& graph, const nn::Field& field, bool is_zero) {
  const auto with_row = [&](Sizes shape) {
    shape.insert(shape.end(), field.row.begin(), field.row.end());
    return shape;
  };
  const Sizes held =
      with_row(field.per == nn::Per::example ? Sizes{examples()} : Sizes{examples(), length()});
  const Sizes shape = field.per == nn::Per::target ? with_row({tokens()}) : held;
  if (is_zero) return {{}, full({}, 0, field.dtype), {}, Sizes(shape.size(), 1), shape};
  const Name input = graph.input({field.name, port_type_of(field.dtype), held});
  return {field.dtype == DType::i32 ? graph.cast(input, ElementType::i32) : input, {}, held, shape, shape};
}

// Those of `nn::Extra`, with the keys of `nn::key_for`.
std::vector<Value> write_extras(Values& graph, bool has_tokens, int max_length) {
  const Name one = graph.scalar(ElementType::i64, 1);
  const Name places = graph.range(examples());
  const Name example_keys = graph.add("Add", {places, one});
  if (!has_tokens) return {Value::of(example_keys, {examples()})};

  const auto narrow = [&](const Name& x) { return graph.cast(x, ElementType::i32); };
  const Name mask = graph.cast(graph.cast(kMaskInput, ElementType::boolean), ElementType::i64);
  const auto masked = [&](const Name& x) { return graph.add("Mul", {x, mask}); };
  const Name counts = graph.add("CumSum", {mask, one});
  const Name row_numbers = graph.unsqueeze(example_keys, {1});
  const Name token_keys =
      masked(graph.add("Add", {graph.add("Mul", {counts, graph.size(examples())}), row_numbers}));
  Name positions = narrow(masked(graph.add("Sub", {counts, one})));
  if (max_length > 0) {
    // ONNX has no assertion, but an index past a table's end is an error.
    std::vector<std::int32_t> allowed(max_length);
    std::iota(allowed.begin(), allowed.end(), 0);
    const Name table =
        graph.constant(Constant::of<std::int32_t>(ElementType::i32, {max_length}, allowed), "positions");
    positions = graph.add("Gather", {table, positions});
  }
  const Name firsts =
      graph.add("ArgMax", {narrow(mask)}, {Attribute::integer("axis", 1), Attribute::integer("keepdims", 0)});
  const Sizes grid{examples(), length()};
  return {Value::of(example_keys, {examples()}),
          Value::of(token_keys, grid),
          {token_keys, {}, grid, {tokens()}, {tokens()}},
          Value::of(narrow(masked(row_numbers)), grid),
          Value::of(positions, grid),
          Value::of(narrow(graph.add("Add", {graph.add("Mul", {places, graph.size(length())}), firsts})),
                    {examples()}),
          Value::of(narrow(graph.range(tokens())), {tokens()})};
}

// A field that the model does not read, such as a label, must not become an input for its size alone.
Name first_field_read(const FreeGraph& traced) {
  for (const Tensor& input : graph::inputs_behind(traced.outputs)) {
    if (Name field = graph::field_name(input); !field.empty()) return field;
  }
  return traced.batch.layout.fields.front().name;
}

}  // namespace

ElementType port_type_of(DType dtype) {
  return graph::is_integer(dtype) ? ElementType::i64 : element_type_of(dtype);
}

std::vector<Value> write_batch_inputs(Values& graph, const FreeGraph& traced, const OnnxOptions& options) {
  const nn::BatchLayout& layout = traced.batch.layout;
  std::vector<Value> values;
  values.reserve(layout.fields.size());
  for (const nn::Field& field : layout.fields)
    values.push_back(write_field(graph, field, std::ranges::count(options.zero_fields, field.name) > 0));
  const bool has_tokens = layout.rows > 0;
  graph.take_sizes_from(has_tokens ? graph.input({kMaskInput, ElementType::i64, {examples(), length()}})
                                   : first_field_read(traced));
  for (Value& extra : write_extras(graph, has_tokens, options.max_length)) values.push_back(std::move(extra));
  return values;
}

}  // namespace levin::onnx
