#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "levin/tasks/inference.hpp"

/// The JSON of requests. No message quotes a user's text.
namespace levin::server {

/// A request that gets an error in place of an answer.
struct Refusal : std::runtime_error {
  Refusal(int status, const std::string& message, std::string field = {})
      : std::runtime_error(message), status(status), field(std::move(field)) {}

  int status;
  std::string field;
};

/// A request's object. A field that is null counts as absent, and one of the wrong type is a `Refusal`.
class Body {
 public:
  Body(std::string_view json, std::size_t most_texts);

  bool is_object(const char* field) const;
  bool is_text(const char* field) const;

  /// Without any fields, if it is absent.
  Body object(const char* field) const;

  std::optional<bool> flag(const char* field) const;
  std::optional<int> count(const char* field) const;  ///< At least 1.
  std::optional<std::string> word(const char* field) const;

  /// In lower case, since text-embeddings-inference has had "Left" too.
  std::optional<std::string> choice(const char* field, const std::vector<std::string>& known) const;
  std::optional<TruncationSide> truncation_side() const;

  /// These are required, and no text is empty.
  std::string text(const char* field) const;
  std::vector<tasks::Text> texts(const char* field) const;  ///< One, or a list.

  struct Sequences {
    std::vector<tasks::Text> texts;
    bool is_batch = false;
  };
  /// A text, a pair, or a list of lists that each hold a text or a pair.
  Sequences sequences(const char* field) const;

 private:
  const nlohmann::json* find(const char* field) const;
  const nlohmann::json& require(const char* field) const;
  void expect_count(const nlohmann::json& list, const char* field) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::size_t most_texts_;
};

}  // namespace levin::server
