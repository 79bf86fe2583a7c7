#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "levin/tasks/reranking.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/tables/reading.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {
namespace {

using formats::JsonObject;

Classifier cross_encoder(const models::SavedModel& model, InferenceOptions options) {
  if (!Classifier::accepts(model)) {
    refuse(
        "the model has no head that scores a pair of texts. Use a cross-encoder, such as "
        "cross-encoder/ms-marco-MiniLM-L6-v2, or fine-tune one on pairs");
  }
  return Classifier(model, std::move(options));
}

int label_for(const std::vector<std::string>& names, const std::string& given) {
  const Labels labels(names);
  if (names.size() == 1) {
    if (!given.empty()) refuse("the model gives one score, and has no classes for `label` to choose from");
    return 0;
  }
  if (const auto id = labels.find(given)) return *id;
  for (const char* usual :
       {"1", "LABEL_1", "true", "yes", "relevant", "positive", "entailment", "duplicate"}) {
    if (const auto id = labels.find(usual); id && given.empty() && names.size() == 2) return *id;
  }
  refuse("`label` must name the class whose probability is the score: one of {}", quoted_list(names));
}

// sentence-transformers has kept this in three places.
std::string stated_activation(const models::SavedModel& model) {
  if (model.modules && model.modules->files.contains(models::kSentenceSettingsFile)) {
    const auto settings = JsonObject::parse(model.modules->files.at(models::kSentenceSettingsFile),
                                            models::kSentenceSettingsFile);
    if (settings.has("activation_fn")) return settings.get<std::string>("activation_fn");
  }
  const auto config =
      JsonObject::parse(model.other_settings.empty() ? "{}" : model.other_settings, "config.json");
  const auto older = config.get<std::string>("sbert_ce_default_activation_function", "");
  return config.has("sentence_transformers")
             ? config.get<JsonObject>("sentence_transformers").get("activation_fn", older)
             : older;
}

bool applies_sigmoid(const models::SavedModel& model) {
  if (model.head.problem_type == "regression") return false;
  const std::string activation = stated_activation(model);
  if (activation.empty() || activation.ends_with("Sigmoid")) return true;
  if (activation.ends_with("Identity")) return false;
  refuse("Levin does not have the model's activation function, {:.100}", activation);
}

void keep_best(std::vector<RankedText>& texts, int top) {
  if (top < 0) refuse("`top` must be at least 1, not {}", top);
  std::ranges::stable_sort(texts, std::greater(), &RankedText::score);
  if (top > 0 && std::ssize(texts) > top) texts.resize(top);
}

void expect_query(const std::string& query) {
  if (formats::is_blank(query)) refuse("the query is blank");
}

}  // namespace

int reranking_output(const models::HeadInfo& head, const RerankingOptions& options) {
  if (head.text_columns.size() == 1)
    refuse("the model was trained on single texts, and reranking needs one for pairs");
  return label_for(head.labels, options.label);
}

Reranker::Reranker(const models::SavedModel& model, const RerankingOptions& reranking,
                   InferenceOptions options)
    : classifier_(cross_encoder(model, std::move(options))),
      label_(reranking_output(classifier_.head(), reranking)),
      applies_sigmoid_(classifier_.is_regression() && applies_sigmoid(model)) {}

double Reranker::score_of(const Answer& answer) const {
  if (!classifier_.is_regression()) return answer.scores[label_];
  return applies_sigmoid_ ? 1 / (1 + std::exp(-answer.value)) : answer.value;
}

void Reranker::score_texts(const std::string& query, std::span<const std::string> texts,
                           const std::function<void(std::span<const double>)>& sink) const {
  expect_query(query);
  const auto pair_with = [&](const std::string& text) { return Text{query, text}; };
  const auto pass_on = [&](const auto& /*texts*/, const std::vector<Answer>& answers) {
    std::vector<double> scores(answers.size());
    std::ranges::transform(answers, scores.begin(), std::bind_front(&Reranker::score_of, this));
    sink(scores);
  };
  warn(classifier_.options(), answer_all(classifier_, source_of(texts, pair_with), pass_on));
}

std::vector<RankedText> Reranker::operator()(const std::string& query, std::span<const std::string> texts,
                                             int top) const {
  std::vector<RankedText> ranked;
  score_texts(query, texts, [&](std::span<const double> scores) {
    for (const double score : scores) ranked.push_back({std::ssize(ranked), score, texts[ranked.size()]});
  });
  keep_best(ranked, top);
  return ranked;
}

std::vector<RankedText> Reranker::rank_rows(const std::string& query, const std::filesystem::path& table,
                                            const TableFormat& format, int top) const {
  expect_query(query);
  if (format.text_columns.size() > 1)
    refuse("the query is the first text of each pair, so `text_columns` must name one column");
  TextRows rows = rows_of_texts(table, format);
  say(classifier_.options(), rows.notes());
  ItemSource<formats::Row> source = rows.source();
  source.text_of = [&](const formats::Row& row) { return Text{query, rows.text_of(row).first}; };
  source.is_ready = [] { return true; };  // Nothing is due before the end.

  std::vector<RankedText> ranked;
  std::int64_t index = 0;
  const auto warnings = answer_all(
      classifier_, source, [&](const std::vector<formats::Row>& batch, const std::vector<Answer>& answers) {
        for (std::size_t i = 0; i < batch.size(); ++i)
          ranked.push_back({index++, score_of(answers[i]), rows.text_of(batch[i]).first});
        if (top > 0 && std::ssize(ranked) / 2 > top) keep_best(ranked, top);
      });
  warn(classifier_.options(), rows.warnings());
  warn(classifier_.options(), warnings);
  keep_best(ranked, top);
  return ranked;
}

}  // namespace levin::tasks
