#include <algorithm>

#include "server/answers.hpp"
#include "server/call_fields.hpp"

namespace levin::server {
namespace {

using namespace schemas;

constexpr std::size_t kMostGuesses = 100;

JobSchemas known_schemas(const std::string& job) {
  const Field score = required("score", number());
  const Field start = required("start", whole(), "In code points.");
  const Field end = required("end", whole());
  if (gives_scores(job)) {
    Fields label{score, required("label", string())};
    if (job == "multi-label")
      label.push_back(required("selected", flag(), "Whether it reached its threshold."));
    Fields options = joined(joined(top_fields(), score_fields()), {explain_field()});
    if (job == "classification") options = joined(options, abstaining_fields());
    const Schema word = object({required("text", string()),
                                start,
                                end,
                                required("weight", number()),
                                {"part", whole(0, 1), "Which text of a pair."}});
    const Schema line = object({{"label", any_of({string(), null()})},
                                {"labels", list(string())},
                                {"value", number()},
                                {"scores", object(), "By label."},
                                {"in_scope", number(), "Below 0.5, the text fits no class."},
                                {"words", list(word)}});
    return {options, any_of({list(object(label)), line})};
  }
  if (job == "tagging") {
    const Schema entity =
        object({required("label", string()), required("text", string()), start, end, score});
    return {{}, object({required("entities", list(entity))})};
  }
  if (job == "question-answering") {
    return {answering_fields(),
            object({required("answer", string()), start, end, score}),
            pair("question", "context"),
            {"Where does Maria live?", "Maria Lopez lives in Lisbon."}};
  }
  if (job == "fill-mask") {
    const Schema guess = object({required("token", string()), required("id", whole()), score});
    return {.options = top_fields(kMostGuesses),
            .answer = object({required("masks", list(list(guess)))}),
            .example = {"The cat sat on the [MASK]."}};
  }
  if (job == "embedding") return {vector_fields(), object({required("vector", list(number()))})};
  if (job == "reranking") return {joined(label_fields(), score_fields()), object({score})};
  return {top_fields()};
}

}  // namespace

bool gives_scores(const std::string& job) {
  return job == "classification" || job == "regression" || job == "multi-label";
}

JobSchemas schemas_of(const std::string& job, bool takes_pairs) {
  JobSchemas found = known_schemas(job);
  if (takes_pairs && found.example.size() == 1) found.example.emplace_back("A card is on its way.");
  return found;
}

Columns columns_of(const tasks::LoadedModel& model, const std::string& job) {
  const std::vector<std::string>& names = model.saved().head.text_columns;
  if (job != model.task() || !gives_scores(job) || names.size() < 2) return {};
  return {names, model.pipeline(job).takes_single_texts()};
}

JobSchemas with_columns(JobSchemas job, const Columns& columns) {
  Fields& fields = job.pair.fields;
  for (const std::string& name : columns.names) {
    for (Field& field : fields) field.is_required = false;
    if (std::ranges::count(fields, name, &Field::name) == 0)
      fields.push_back({name, string(), "A column that the model was trained on."});
  }
  return job;
}

JsonValue example_request(const JobSchemas& job) {
  if (job.example.size() == 1) return JsonValue::object({{"inputs", job.example.front()}});
  const Fields& names = job.pair.fields;
  return JsonValue::object(
      {{"inputs", JsonValue::object({{names[0].name, job.example[0]}, {names[1].name, job.example[1]}})}});
}

}  // namespace levin::server
