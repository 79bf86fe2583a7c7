// The body of a request to the server. The heading is its Content-Encoding.

#include "fuzz/target.hpp"
#include "server/body.hpp"
#include "server/call_fields.hpp"
#include "server/compression.hpp"

namespace levin::testing {
namespace {

using namespace server;

constexpr BodyLimits kLimits{.texts = 8, .text_bytes = 256};
constexpr std::size_t kMostBodyBytes = 50'000;

// Once a body has passed its check, reading it may not fail.
void read_as(const std::string& json, const Schema& inputs,
             Body::Inputs (Body::*read)(const char*, const Columns&) const) try {
  static const Fields options = joined(joined(top_fields(), score_fields()), vector_fields());
  Body body(json, kLimits);
  body.check(hugging_face_request({required("inputs", inputs)}, options));
  const std::vector<tasks::Text> texts = (body.*read)("inputs", {}).texts;
  require(!texts.empty() && texts.size() <= kLimits.texts);
  for (const tasks::Text& text : texts)
    require(std::max(text.first.size(), text.second.value_or("").size()) <= kLimits.text_bytes);
  const tasks::CallOptions call = chosen_options({}, body);
  require(call.top >= 0 && call.dimensions >= 0);
  require(body.truncation_side().has_value() == body.has("truncation_direction"));
} catch (const Refusal& refusal) {
  require(refusal.status == 400 || refusal.status == 413 || refusal.status == 422);
}

}  // namespace

void fuzz(std::string_view input, const TempDir& /*folder*/) try {
  const std::string_view encoding = take_heading(input);
  const std::string json = decompressed(input, encoding, kMostBodyBytes);
  require(json.size() <= std::max(kMostBodyBytes, input.size()));
  read_as(json, schemas::texts(), &Body::texts);
  read_as(json, schemas::sequences(schemas::pair()), &Body::sequences);
  read_as(json, schemas::sequences(schemas::pair("question", "context")), &Body::sequences);
} catch (const Refusal& refusal) {
  require(refusal.status == 400 || refusal.status == 413 || refusal.status == 415);
}

}  // namespace levin::testing
