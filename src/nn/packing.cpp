#include "nn/packing.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>
#include <numeric>
#include <set>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "graph/internal_ops.hpp"

namespace levin::nn {
namespace {

const Example::Fields& fields_per(const Example& example, Per per) {
  if (per == Per::example) return example.values;
  return per == Per::token ? example.tokens : example.targets;
}

ExampleSize size_of_example(const Example& example, std::size_t place) {
  ExampleSize size{.targets = std::ssize(example.target_positions)};
  if (!example.tokens.empty()) {
    const auto& [name, array] = *example.tokens.begin();
    size.tokens = array.shape().empty() ? 0 : array.shape()[0];
    if (size.tokens == 0)
      refuse("example {} of a batch has no tokens in \"{}\": give it one or more", place, name);
  }
  for (const std::int32_t position : example.target_positions) {
    if (position < 0 || position >= size.tokens) {
      refuse("example {} of a batch has a target at position {}, but {} tokens", place, position,
             size.tokens);
    }
  }
  return size;
}

std::vector<Field> fields_of(const Example& example, std::size_t place, const ExampleSize& size) {
  std::vector<Field> fields;
  for (const auto& [name, array] : example.values)
    fields.push_back({name, Per::example, array.dtype(), array.shape()});
  for (const Per per : {Per::token, Per::target}) {
    const std::int64_t rows = per == Per::token ? size.tokens : size.targets;
    for (const auto& [name, array] : fields_per(example, per)) {
      const Shape& shape = array.shape();
      if (shape.empty() || shape[0] != rows) {
        refuse("example {} of a batch has {} {}, but its field \"{}\" is {}: it needs a row for each", place,
               rows, per == Per::token ? "tokens" : "target positions", name, to_string(shape));
      }
      fields.push_back({name, per, array.dtype(), Shape(shape.begin() + 1, shape.end())});
    }
  }
  return fields;
}

std::string describe(const std::vector<Field>& fields) {
  std::string text;
  for (const Field& field : fields) {
    const char* each = field.per == Per::example ? "" : field.per == Per::token ? " a token" : " a target";
    text += fmt::format("{}{}: {}{}{}", text.empty() ? "" : ", ", field.name, to_string(field.dtype),
                        to_string(field.row), each);
  }
  return text;
}

void check_fields(const std::vector<Field>& fields, const ExampleSize& size) {
  if (fields.empty()) refuse("the examples of a batch have no fields");
  std::set<std::string_view> names;
  for (const Field& field : fields) {
    if (!names.insert(field.name).second) refuse("an example has two fields named \"{}\"", field.name);
    if (element_count(field.row) == 0) refuse("the field \"{}\" of an example holds no values", field.name);
    if (field.per == Per::target && size.tokens == 0) {
      refuse("the targets \"{}\" need tokens to stand at: put a whole example's label in `values`",
             field.name);
    }
  }
}

/// The sizes that an axis may have: `steps` of them from each power of two to the next, at least `gap` apart.
struct Buckets {
  std::int64_t steps = 1;
  std::int64_t gap = 1;

  std::int64_t above(std::int64_t size) const {
    const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)));
    return round_up(std::max(size, gap), std::max(gap, power / steps));
  }
};

struct LayoutBuckets {
  Buckets examples, length, targets;
};

constexpr LayoutBuckets kTight{.examples = {32, 1}, .length = {32, 16}, .targets = {32, 16}};

// Of one short text, padding would be much of the work.
constexpr std::int64_t kShortRow = 256;
constexpr Buckets kShortLengths{8, 2};

// 128 is the width of a TPU's tiles. Targets get finer steps, since each costs a pass over the vocabulary.
constexpr LayoutBuckets kCoarse{.examples = {2, 8}, .length = {2, 128}, .targets = {4, 32}};
constexpr Buckets kRows{2, 1};

/// Puts each example into the first row with room, longest first, and returns the number of rows. One row
/// that holds them all keeps their order.
std::int64_t place_in_rows(std::span<const ExampleSize> sizes, std::int64_t length, bool keep_order,
                           std::vector<std::int64_t>& offsets) {
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (!keep_order) {
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t a, std::size_t b) { return sizes[a].tokens > sizes[b].tokens; });
  }
  std::vector<std::int64_t> used;
  for (const std::size_t index : order) {
    std::size_t row = 0;
    while (row < used.size() && used[row] + sizes[index].tokens > length) ++row;
    if (row == used.size()) used.push_back(0);
    offsets[index] = static_cast<std::int64_t>(row) * length + used[row];
    used[row] += sizes[index].tokens;
  }
  return std::ssize(used);
}

/// Where piece `index` starts when `count` things are cut into `pieces` that differ by at most one.
std::int64_t cut(std::int64_t count, std::int64_t pieces, std::int64_t index) {
  return divide_up(count * index, pieces);
}

PartPlan plan_part(const BatchContents& contents, std::int64_t first, std::int64_t count,
                   const Split& split) {
  PartPlan plan{.layout = {.fields = contents.fields}};
  const auto sizes_of = [&](const PartPlan::Share& share) {
    return std::span(contents.sizes).subspan(share.first, share.offsets.size());
  };
  ExampleSize most;
  std::int64_t longest = 0;
  for (int replica = 0; replica < split.replicas; ++replica) {
    const std::int64_t begin = cut(count, split.replicas, replica);
    const std::int64_t end = cut(count, split.replicas, replica + 1);
    plan.shares.push_back({first + begin, std::vector<std::int64_t>(end - begin)});
    ExampleSize total;
    for (const ExampleSize& size : sizes_of(plan.shares.back())) {
      total = {total.tokens + size.tokens, total.targets + size.targets};
      longest = std::max(longest, size.tokens);
    }
    most = {std::max(most.tokens, total.tokens), std::max(most.targets, total.targets)};
  }

  BatchLayout& layout = plan.layout;
  const LayoutBuckets& buckets = split.tight ? kTight : kCoarse;
  layout.examples = buckets.examples.above(divide_up(count, split.replicas));
  layout.all_examples = buckets.examples.above(std::ssize(contents.sizes));
  if (longest == 0) return plan;

  const Buckets& lengths = split.tight && most.tokens < kShortRow ? kShortLengths : buckets.length;
  layout.length = lengths.above(split.tight ? most.tokens : longest);
  layout.targets = buckets.targets.above(most.targets);
  for (PartPlan::Share& share : plan.shares) {
    const std::int64_t rows = place_in_rows(sizes_of(share), layout.length, split.tight, share.offsets);
    layout.rows = std::max(layout.rows, kRows.above(rows));
  }
  return plan;
}

// A model is finite on its data, but need not be on zeros, and a NaN in the padding would reach the gradient.
// So fields are padded with a row of the data. Integers per token or target are ids and labels, and keep
// zeros.
void fill_with_first_row(std::span<const Example> examples, const Field& field, std::span<std::byte> bytes,
                         std::size_t row_bytes) {
  for (const Example& example : examples) {
    const Example::Fields& fields = fields_per(example, field.per);
    const auto found = fields.find(field.name);
    if (found == fields.end() || found->second.size() == 0)
      continue;  // Another worker's, or without targets.
    for (std::size_t start = 0; start < bytes.size(); start += row_bytes)
      std::copy_n(found->second.bytes().begin(), row_bytes, bytes.subspan(start).begin());
    return;
  }
}

Array pack_field(std::span<const Example> examples, const BatchLayout& layout, const Field& field,
                 const PartPlan::Share& share) {
  Array packed(field.dtype, layout.shape_of(field));
  const std::span<std::byte> bytes = packed.mutable_bytes();
  const std::size_t row_bytes = element_count(field.row) * size_of(field.dtype);
  const bool is_full = field.per == Per::example && std::ssize(share.offsets) == layout.examples;
  const bool keeps_zeros = !graph::is_float(field.dtype) && field.per != Per::example;
  if (!keeps_zeros && !is_full) fill_with_first_row(examples, field, bytes, row_bytes);
  std::size_t end = 0;
  for (std::size_t i = 0; i < share.offsets.size(); ++i) {
    const auto source = fields_per(examples[share.first + i], field.per).at(field.name).bytes();
    const std::size_t start = field.per == Per::token ? share.offsets[i] * row_bytes : end;
    std::copy(source.begin(), source.end(), bytes.subspan(start).begin());
    end = start + source.size();
  }
  return packed;
}

void fill_extras(std::span<const Example> examples, const PartPlan::Share& share, std::span<Array> extras) {
  const auto array = [&](Extra which) -> Array& { return extras[static_cast<std::size_t>(which)]; };
  const std::int64_t count = std::ssize(examples);
  const std::int64_t own = std::ssize(share.offsets);
  const auto example_keys = array(Extra::example_keys).mutable_values<std::uint32_t>();
  for (std::int64_t i = 0; i < own; ++i) example_keys[i] = key_for(count, share.first + i);
  if (extras.size() == 1) return;

  const auto token_keys = array(Extra::token_keys).mutable_values<std::uint32_t>();
  const auto target_keys = array(Extra::target_keys).mutable_values<std::uint32_t>();
  const auto segments = array(Extra::segments).mutable_values<std::int32_t>();
  const auto positions = array(Extra::positions).mutable_values<std::int32_t>();
  const auto first_tokens = array(Extra::first_tokens).mutable_values<std::int32_t>();
  const auto target_tokens = array(Extra::target_tokens).mutable_values<std::int32_t>();
  std::size_t target = 0;
  for (std::int32_t i = 0; i < own; ++i) {
    const Example& example = examples[share.first + i];
    const auto offset = static_cast<std::int32_t>(share.offsets[i]);
    const std::int64_t length = example.tokens.begin()->second.shape()[0];
    first_tokens[i] = offset;
    for (std::int32_t position = 0; position < length; ++position) {
      token_keys[offset + position] = key_for(count, share.first + i, position);
      segments[offset + position] = i + 1;
      positions[offset + position] = position;
    }
    for (const std::int32_t position : example.target_positions) {
      target_keys[target] = token_keys[offset + position];
      target_tokens[target++] = offset + position;
    }
  }
}

}  // namespace

Shape BatchLayout::shape_of(const Field& field) const {
  Shape shape =
      field.per == Per::token ? Shape{rows, length} : Shape{field.per == Per::example ? examples : targets};
  shape.insert(shape.end(), field.row.begin(), field.row.end());
  return shape;
}

std::int64_t BatchLayout::byte_size() const {
  std::int64_t bytes = 0;
  for (const Field& field : all_fields(*this)) {
    bytes += element_count(shape_of(field)) * static_cast<std::int64_t>(size_of(field.dtype));
  }
  return bytes;
}

std::vector<Field> all_fields(const BatchLayout& layout) {
  std::vector<Field> fields = layout.fields;
  fields.push_back({"(example keys)", Per::example, DType::u32});
  if (layout.rows == 0) return fields;
  fields.push_back({"(token keys)", Per::token, DType::u32});
  fields.push_back({"(target keys)", Per::target, DType::u32});
  fields.push_back({"(segments)", Per::token, DType::i32});
  fields.push_back({"(positions)", Per::token, DType::i32});
  fields.push_back({"(first tokens)", Per::example, DType::i32});
  fields.push_back({"(target tokens)", Per::target, DType::i32});
  return fields;
}

void expect_same_fields(const std::vector<Field>& first, const std::vector<Field>& fields,
                        std::size_t place) {
  if (fields == first) return;
  refuse("the examples of a batch must have the same fields, but the first has ({}) and example {} has ({})",
         describe(first), place, describe(fields));
}

BatchContents inspect(std::span<const Example> examples, const std::vector<bool>& is_read) {
  if (examples.empty()) refuse("a batch needs at least one example");
  BatchContents contents{.sizes = std::vector<ExampleSize>(examples.size())};
  for (std::size_t place = 0; place < examples.size(); ++place) {
    if (!is_read.empty() && !is_read[place]) continue;
    const ExampleSize size = contents.sizes[place] = size_of_example(examples[place], place);
    std::vector<Field> fields = fields_of(examples[place], place, size);
    if (contents.fields.empty()) {
      check_fields(fields, size);
      contents.fields = std::move(fields);
    } else {
      expect_same_fields(contents.fields, fields, place);
    }
    if ((size.tokens + 1) * std::ssize(examples) > std::numeric_limits<std::int32_t>::max()) {
      refuse("a batch of {} examples of up to {} tokens is too large for 32-bit indices: use a smaller one",
             examples.size(), size.tokens);
    }
  }
  return contents;
}

std::vector<PartPlan> plan_parts(const BatchContents& contents, const Split& split) {
  const std::int64_t count = std::ssize(contents.sizes);
  const std::int64_t parts = std::min<std::int64_t>(split.parts, divide_up(count, split.replicas));
  std::vector<PartPlan> plans;
  for (std::int64_t part = 0; part < parts; ++part) {
    const std::int64_t first = cut(count, parts, part);
    plans.push_back(plan_part(contents, first, cut(count, parts, part + 1) - first, split));
  }
  return plans;
}

std::vector<bool> goes_to_replicas(std::int64_t examples, const Split& split, int first, int last) {
  std::vector<bool> goes(examples);
  for (const PartPlan& plan : plan_parts({.sizes = std::vector<ExampleSize>(examples)}, split)) {
    for (const PartPlan::Share& share : std::span(plan.shares).subspan(first, last - first))
      std::fill_n(goes.begin() + share.first, share.offsets.size(), true);
  }
  return goes;
}

std::vector<Array> pack(std::span<const Example> examples, const BatchLayout& layout,
                        const PartPlan::Share& share) {
  std::vector<Array> arrays;
  for (const Field& field : all_fields(layout)) {
    const bool is_extra = arrays.size() >= layout.fields.size();
    arrays.push_back(is_extra ? Array(field.dtype, layout.shape_of(field))
                              : pack_field(examples, layout, field, share));
  }
  fill_extras(examples, share, std::span(arrays).subspan(layout.fields.size()));
  return arrays;
}

}  // namespace levin::nn
