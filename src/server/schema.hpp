#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "levin/json.hpp"

namespace levin::server {

struct Field;

/// What a JSON value may be. `Body::check` holds a request to it, and `/openapi.json` shows it.
struct Schema {
  enum class Kind : std::uint8_t { null, flag, whole, number, string, choice, list, object, any_of };

  Kind kind = Kind::null;
  std::string phrase;  ///< Ends the sentence "It must be ...".

  /// Of a whole number, of a string's bytes or of a list's items. A `most` of 0 leaves the request's limits.
  std::size_t least = 0;
  std::size_t most = 0;

  std::vector<std::string> choices;
  std::vector<Schema> parts;  ///< A list's item, or the alternatives.
  std::vector<Field> fields;
};

struct Field {
  std::string name;
  Schema schema;
  std::string about;
  bool is_required = false;
  std::string stands_for;  ///< The name under which the server reads it, if that is another.
};

using Fields = std::vector<Field>;

Field required(std::string name, Schema schema, std::string about = {});
Fields joined(Fields first, const Fields& second);

namespace schemas {

Schema null();
Schema flag();
Schema whole(std::size_t least = 0, std::size_t most = 0);
Schema number();
Schema string(std::size_t most_bytes = 0);
Schema choice(std::vector<std::string> lower_case_names);  ///< A request may spell them with capitals.
Schema list(Schema item, std::size_t least = 0, std::size_t most = 0);
Schema object(Fields fields = {});

/// The alternatives differ in their type or, for lists, in that of their items.
Schema any_of(std::vector<Schema> alternatives, std::string phrase = {});

Schema texts();  ///< One, or a list.

/// `{"text", "text_pair"}`, or the same under other names.
Schema pair(const std::string& first = "text", const std::string& second = "text_pair");

/// text-embeddings-inference's inputs: a text, a pair, or a list of lists that each hold a text or a pair.
Schema sequences(const Schema& pair);

}  // namespace schemas

/// In JSON Schema. A request has no other fields, and each optional one may be null.
JsonValue request_json_schema(const Schema& schema);

/// An answer may gain fields in a later version.
JsonValue answer_json_schema(const Schema& schema);

}  // namespace levin::server
