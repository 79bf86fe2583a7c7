#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "levin/data.hpp"

/// From the examples of a global batch to arrays of a few static shapes.
namespace levin::nn {

/// What a field has a row for.
enum class Per : std::uint8_t { example, token, target };

struct Field {
  std::string name;
  Per per = Per::example;
  DType dtype = DType::f32;
  Shape row;  ///< The shape for one example, token or target.

  auto operator<=>(const Field&) const = default;
};

/// All that a trace knows of a batch. The sizes count padding, and are those of one replica.
struct BatchLayout {
  std::vector<Field> fields;
  std::int64_t examples = 0;
  std::int64_t rows = 0;  ///< 0 for examples without tokens.
  std::int64_t length = 0;
  std::int64_t targets = 0;
  std::int64_t all_examples = 0;  ///< Of all parts and replicas.

  Shape shape_of(const Field& field) const;
  std::int64_t byte_size() const;

  auto operator<=>(const BatchLayout&) const = default;
};

/// The arrays that packing adds, in this order, after one for each field.
enum class Extra : std::uint8_t {
  example_keys,
  token_keys,
  target_keys,
  segments,
  positions,
  first_tokens,   // indices into [rows * length]
  target_tokens,  // likewise
};

/// The layout's own fields, then those of `Extra`: only the first of them if there are no tokens.
std::vector<Field> all_fields(const BatchLayout& layout);

struct ExampleSize {
  std::int64_t tokens = 0;
  std::int64_t targets = 0;
};

/// The fields and sizes of a global batch.
struct BatchContents {
  std::vector<Field> fields;
  std::vector<ExampleSize> sizes;
};

/// Throws `InputError` unless there are examples, and they keep the rules of `Example`.
/// Where `is_read` is given, it passes over the others, and gives them the size zero.
BatchContents inspect(std::span<const Example> examples, const std::vector<bool>& is_read = {});

/// Throws `InputError` unless the example at `place` has the fields of the first.
void expect_same_fields(const std::vector<Field>& first, const std::vector<Field>& fields, std::size_t place);

struct Split {
  int parts = 1;
  int replicas = 1;
  /// One long row in many sizes, rather than several rows in a few.
  bool tight = false;
};

/// Where the examples of one part go. Each replica takes a run of the global batch, which may be empty.
struct PartPlan {
  struct Share {
    std::int64_t first = 0;
    /// For each of its examples, the index of the first token in [rows * length].
    std::vector<std::int64_t> offsets;
  };

  BatchLayout layout;
  std::vector<Share> shares;
};

/// There are fewer parts than asked for if some would have no example.
std::vector<PartPlan> plan_parts(const BatchContents& contents, const Split& split);

/// Whether each example of a global batch goes to one of the replicas [first, last). Sizes play no part.
std::vector<bool> goes_to_replicas(std::int64_t examples, const Split& split, int first, int last);

/// An array for each of `all_fields(layout)`. `examples` is the global batch.
std::vector<Array> pack(std::span<const Example> examples, const BatchLayout& layout,
                        const PartPlan::Share& share);

/// The key of the example at `place` in a global batch of `count`, or of its token at `position`. No two
/// are the same, and none is 0.
constexpr std::uint32_t key_for(std::int64_t count, std::int64_t place, std::int64_t position = -1) {
  return static_cast<std::uint32_t>((position + 1) * count + place + 1);
}
constexpr std::int64_t place_of_key(std::int64_t count, std::uint32_t key) { return (key - 1) % count; }
constexpr bool is_example_key(std::int64_t count, std::uint32_t key) { return key <= count; }

}  // namespace levin::nn
