#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace levin::onnx {

struct BatchSize {
  std::int64_t examples = 0;
  std::int64_t length = 0;
};

/// The sizes at which a model is traced. The first nine are a grid that fixes a `Size`, and the last checks
/// it. Tracing costs the same at any size, and these are large so that no model takes a path for few tokens.
inline constexpr auto kTracedSizes = std::to_array<BatchSize>({{211, 1031},
                                                               {211, 1032},
                                                               {211, 1033},
                                                               {212, 1031},
                                                               {212, 1032},
                                                               {212, 1033},
                                                               {213, 1031},
                                                               {213, 1032},
                                                               {213, 1033},
                                                               {223, 2069}});

/// A number in a graph, as a polynomial in the batch's examples and length.
struct Size {
  Size(std::int64_t fixed = 0) { terms[0][0] = fixed; }  // NOLINT(google-explicit-constructor)

  /// examples^examples_power * length^length_power
  static Size product(int examples_power, int length_power);

  /// The one that has these values at `kTracedSizes`, if there is any.
  static std::optional<Size> through(std::span<const std::int64_t> values);

  std::int64_t constant_term() const { return terms[0][0]; }
  bool is_fixed() const { return *this == Size(constant_term()); }
  Size plus(std::int64_t number) const;

  bool operator==(const Size&) const = default;

  /// The coefficients, by the power of the examples and then by that of the length.
  std::array<std::array<std::int64_t, 3>, 3> terms{};
};

using Sizes = std::vector<Size>;

inline Size examples() { return Size::product(1, 0); }
inline Size length() { return Size::product(0, 1); }
inline Size tokens() { return Size::product(1, 1); }

}  // namespace levin::onnx
