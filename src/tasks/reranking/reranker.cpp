#include <algorithm>

#include "formats/cells.hpp"
#include "levin/tasks/reranking.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "tasks/inference/table_pipeline.hpp"

namespace levin::tasks {
namespace {

using Scores = std::vector<Reranker::Score>;

models::HeadInfo head_of(const models::SavedModel& model) {
  if (!has_sequence_head(model)) {
    refuse(
        "the model has no head that scores a pair of texts. Use a cross-encoder, such as "
        "cross-encoder/ms-marco-MiniLM-L6-v2, or fine-tune one on pairs");
  }
  return labelled_head(model, family_of(model.config).names.classifier);
}

auto call_of(const Reranker& reranker, const std::string& query, const CallOptions& call) {
  if (formats::is_blank(query)) refuse("the query is blank");
  return model_call(reranker, [&](std::span<const Text> pairs) { return reranker.score_pairs(pairs, call); });
}

class RerankingPipeline final : public PipelineOf<Reranker> {
 public:
  RerankingPipeline(const models::SavedModel& model, const InferenceOptions& options)
      : PipelineOf(Reranker(model, {}, options)) {}

  std::size_t texts_in_a_row() const override { return 2; }

 private:
  std::vector<JobAnswer> compute(std::span<const Text> pairs, const CallOptions& call) const override {
    expect_no_top(call, "scores a pair");
    return job_answers(model().score_pairs(pairs, call), [](const Reranker::Score& score) {
      return JsonValue::object({{"score", JsonValue::score(score.value)}});
    });
  }
};

}  // namespace

JobKind reranking_job() { return {{"reranking"}, open_pipeline<RerankingPipeline>}; }

void sort_ranking(std::vector<RankedText>& texts, int top) {
  if (top < 0) refuse("`top` must be at least 1, not {}", top);
  std::ranges::stable_sort(texts, std::greater(), &RankedText::score);
  if (top > 0 && std::ssize(texts) > top) texts.resize(top);
}

JsonValue to_json(const RankedText& ranked, bool with_text) {
  JsonValue object = JsonValue::object({{"index", ranked.index}, {"score", JsonValue::score(ranked.score)}});
  if (with_text) object.add("text", ranked.text);
  return object;
}

int reranking_output(const models::HeadInfo& head, const std::string& label) {
  if (head.text_columns.size() == 1 || head.text_columns.size() > 2)
    refuse("the model was trained on single texts, and reranking needs one for pairs");
  if (head.labels.size() == 1) {
    if (!label.empty()) refuse("the model gives one score, and has no classes for `label` to choose from");
    return 0;
  }
  const Labels labels(head.labels);
  if (const auto id = labels.find(label)) return *id;
  for (const char* usual :
       {"1", "LABEL_1", "true", "yes", "relevant", "positive", "entailment", "duplicate"}) {
    if (const auto id = labels.find(usual); id && label.empty() && head.labels.size() == 2) return *id;
  }
  refuse("`label` must name the class whose probability is the score: one of {}", quoted_list(head.labels));
}

Reranker::Reranker(const models::SavedModel& model, const RerankingOptions& reranking,
                   InferenceOptions options)
    : TextScorer(model, head_of(model), std::move(options)), label_(reranking.label) {}

Scores Reranker::score_pairs(std::span<const Text> pairs, const CallOptions& call) const {
  const int output = reranking_output(head(), call.label.empty() ? label_ : call.label);
  Scores all;
  for (const Logits& each : logits(pairs, call.truncation_side, call.between_windows))
    all.push_back({scores(each, call)[output], each.truncated});
  return all;
}

std::vector<RankedText> Reranker::rank_texts(const std::string& query, std::span<const std::string> texts,
                                             const CallOptions& call,
                                             const std::function<void(std::size_t)>& on_progress) const {
  std::vector<RankedText> ranked;
  const auto pair_with = [&](const std::string& text) { return Text{query, text}; };
  const auto keep = [&](const auto& /*texts*/, const Scores& scores) {
    for (const Score& score : scores)
      ranked.push_back({std::ssize(ranked), score.value, texts[ranked.size()]});
    if (on_progress) on_progress(ranked.size());
  };
  warn(options(), answer_all(call_of(*this, query, call), source_of(texts, pair_with), keep));
  sort_ranking(ranked, call.top);
  return ranked;
}

std::vector<RankedText> Reranker::rank_rows(const std::string& query, const std::filesystem::path& table,
                                            const TableFormat& format, const CallOptions& call) const {
  const auto scoring = call_of(*this, query, call);
  if (format.text_columns.size() > 1)
    refuse("the query is the first text of each pair, so `text_columns` must name one column");
  TextRows rows = rows_of_texts(table, format);
  ItemSource<formats::Row> source = rows.source();
  source.text_of = [&](const formats::Row& row) { return Text{query, rows.text_of(row).first}; };
  source.is_ready = [] { return true; };  // Nothing is due before the end.

  std::vector<RankedText> ranked;
  std::int64_t index = 0;
  answer_rows(scoring, rows, source, [&](const std::vector<formats::Row>& batch, const Scores& scores) {
    for (std::size_t i = 0; i < batch.size(); ++i)
      ranked.push_back({index++, scores[i].value, rows.text_of(batch[i]).first});
    if (call.top > 0 && std::ssize(ranked) / 2 > call.top) sort_ranking(ranked, call.top);
  });
  sort_ranking(ranked, call.top);
  return ranked;
}

}  // namespace levin::tasks
