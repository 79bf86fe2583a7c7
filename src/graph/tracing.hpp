#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/node.hpp"

/// What operations note while a model is traced on this thread, beyond the graph itself.
namespace levin::graph {

/// While it lasts, nodes and errors belong to this line of the user's program. The outermost one counts.
class At {
 public:
  explicit At(SourceLine line);
  explicit At(const TensorArg& argument) : At(argument.caller) {}
  /// For the nodes of `forward`'s gradient.
  explicit At(const Node& forward);
  ~At();
  At(const At&) = delete;
  At& operator=(const At&) = delete;

  static const Place& current();

 private:
  std::optional<Place> afterwards_;
};

/// "at model.cpp:12", "near model.cpp:12" or nothing.
std::string describe(const Place& place);

/// The path of the parameter or the batch's input that `x` is a view of, or nothing.
std::string source_name(const Tensor& x);

/// The name of the examples' field that `x` is a view of, or nothing. What packing adds is no such field.
std::string field_name(const Tensor& x);

/// The path of the parameter that was last used on the way to `tensors`, or nothing.
std::string last_parameter(std::span<const Tensor> tensors);

struct TraceNotes {
  /// The tokens [rows, length] of the batch, and then of each batch that was split from it.
  struct Tokens {
    Tensor keys;
    Tensor segments;
    Tensor sequence_keys;  ///< [sequences]. The segment `s` is the sequence `s - 1`.
  };

  /// `i32` values that must be in [0, count).
  struct Choice {
    Tensor indices;
    std::int64_t count = 0;
    std::string table;  ///< The parameter whose rows they pick. Empty for labels.
    Tensor loss;        ///< At each label, if they are for a loss.
  };

  struct Watched {
    std::string name;
    std::string kind;  ///< Of a layer. Empty for what the user watches.
    Tensor value;
  };

  Tensor example_keys;
  std::vector<Tokens> tokens;
  std::vector<Choice> choices;
  std::vector<Watched> watched;

  /// Operations, with their lines, that let the rows of a batch meet, or go by where a row lies.
  std::vector<std::string> mixing;

  /// The fields that a loss takes as labels, and the integer fields that were averaged or tracked while they
  /// were not among those.
  std::set<std::string> label_fields;
  std::set<std::string> other_fields;
};

/// While it lasts, operations write to `notes`.
class Tracing {
 public:
  explicit Tracing(TraceNotes* notes);
  ~Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;

  /// Null if no model is being traced.
  static TraceNotes* notes();

 private:
  TraceNotes* outer_;
};

/// For library code that deals with packing and padding by itself. Operations then note nothing, and take
/// padding as they take data.
class Unwatched : Tracing {
 public:
  Unwatched() : Tracing(nullptr) {}
};

/// Gives `result`, and notes it under the scope of `weight` if that is a parameter.
Tensor note_layer(std::string_view kind, const Tensor& weight, const Tensor& result);

/// Gives `loss`, which is zero where a label is outside [0, classes).
Tensor note_labels(const Tensor& labels, std::int64_t classes, const Tensor& loss);

/// Booleans of the shape of `x`, true where it is computed from a label that is `kIgnoredLabel`. Or no
/// tensor.
Tensor is_ignored(const Tensor& x);

/// Notes the node in `TraceNotes::mixing` if it belongs there. A right model may have such nodes too.
void note_mixing(const Node& node);
void note_mixing(std::string_view operation);

/// If `axis` of `x` runs along the batch's rows of tokens: those tokens. Else null.
const TraceNotes::Tokens* tokens_along(const Tensor& x, int axis);

/// Their segments, shaped to broadcast to `x`, or no tensor.
Tensor segments_along(const Tensor& x, int axis);

/// `i32` [rows, length] for `x` [rows, length, ...]: those segments, or else one sequence to a row.
Tensor sequences_of(const Tensor& x);

/// Whether `x` is the segments of the batch, in any shape.
bool is_segments(const Tensor& x);

}  // namespace levin::graph
