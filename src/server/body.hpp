#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "server/refusal.hpp"
#include "server/schema.hpp"

namespace levin::server {

struct BodyLimits {
  std::size_t texts = 0;       ///< In a list.
  std::size_t text_bytes = 0;  ///< Of one text.
};

/// The columns that a model was trained on, if it has several.
struct Columns {
  std::vector<std::string> names;
  bool may_lack_some = false;  ///< Those that a request lacks are then blank.
};

/// The JSON object of a request. A field that is null counts as absent.
class Body {
 public:
  /// Throws `Refusal`.
  Body(std::string_view json, const BodyLimits& limits);

  bool has(const char* field) const;
  bool is_object(const char* field) const;
  bool is_text(const char* field) const;

  /// Throws `Refusal` unless the body fits the schema, and has no field that the schema lacks. Each field
  /// then has the name that it stands for, a choice is in lower case, and the members of "parameters" are the
  /// body's own. What follows may be called only for a field whose type is known by then.
  void check(const Schema& schema);

  std::optional<bool> flag(const char* field) const;
  std::optional<int> count(const char* field) const;
  std::optional<double> number(const char* field) const;
  std::optional<std::string> word(const char* field) const;
  std::vector<std::string> words(const char* field) const;  ///< Empty if it is absent.
  std::optional<TruncationSide> truncation_side() const;

  /// These are for required fields.
  Body object(const char* field) const;
  std::string text(const char* field) const;

  struct Inputs {
    std::vector<tasks::Text> texts;
    bool is_batch = false;
    bool is_bare_pair = false;  ///< It is `["a", "b"]`, by which the client may have meant a batch.
  };
  /// One text or pair, or a list of them. An object may give a text by the names of the model's `columns`.
  Inputs texts(const char* field, const Columns& columns = {}) const;

  /// The same for `schemas::sequences`, where a list of strings is one text or pair.
  Inputs sequences(const char* field, const Columns& columns = {}) const;

 private:
  const nlohmann::json* find(const char* field) const;

  std::shared_ptr<nlohmann::json> value_;
  BodyLimits limits_;
};

}  // namespace levin::server
