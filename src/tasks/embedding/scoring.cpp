#include "tasks/embedding/scoring.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/heads/dot_products.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/heads/metrics.hpp"
#include "tasks/inference/answer_stream.hpp"

namespace levin::tasks {
namespace {

using Similarity = models::SentenceModules::Similarity;

/// The vector of each different text. The candidates of a search come first.
struct Texts {
  Texts(const Embedder& embedder, std::span<const TextPair> pairs) {
    const auto add = [&](std::string_view text) {
      if (!text.empty() && ids.try_emplace(text, all.size()).second) all.push_back(text);
    };
    for (const TextPair& pair : pairs) {
      std::for_each(pair.texts.begin() + 1, pair.texts.end(), add);
      std::ranges::for_each(pair.more_positives, add);
    }
    candidates = all.size();
    for (const TextPair& pair : pairs) add(pair.texts[0]);
    // The products of vectors of length 1 are their cosines.
    CallOptions call;
    if (embedder.modules().similarity == Similarity::cosine) call.normalize = true;
    warnings = answer_each(
        model_call(embedder, [&](std::span<const Text> texts) { return embedder(texts, call); }),
        std::span<const std::string_view>(all), [](std::string_view text) { return Text{std::string(text)}; },
        [&](std::string_view /*text*/, const TextVector& vector) { vectors.push_back(vector); });
  }

  const std::vector<float>& vector_of(std::string_view text) const { return vectors[ids.at(text)].values; }

  std::map<std::string_view, std::size_t> ids;
  std::vector<std::string_view> all;
  std::vector<TextVector> vectors;
  std::size_t candidates = 0;
  std::vector<std::string> warnings;
};

using SearchSink = std::function<void(const TextPair& pair, std::span<const float> similarities)>;

// For a distance, which is no product of two matrices.
void search_pair_by_pair(const Texts& texts, std::span<const TextPair> pairs, const Embedder& embedder,
                         const SearchSink& sink) {
  std::vector<float> similarities(texts.candidates);
  for (const TextPair& pair : pairs) {
    if (embedder.options().stop.stop_requested()) throw Interrupted();
    const std::vector<float>& query = texts.vector_of(pair.texts[0]);
    for (std::size_t i = 0; i < texts.candidates; ++i)
      similarities[i] = static_cast<float>(embedder.similarity(query, texts.vectors[i].values));
    sink(pair, similarities);
  }
}

// Gives `sink` each row with its similarity to each candidate.
void search(const Texts& texts, std::span<const TextPair> pairs, const Embedder& embedder,
            const SearchSink& sink) {
  const Similarity function = embedder.modules().similarity;
  if (function != Similarity::cosine && function != Similarity::dot)
    return search_pair_by_pair(texts, pairs, embedder, sink);
  const InferenceOptions& options = embedder.options();
  Matrix candidates(texts.candidates, texts.vectors.front().values.size());
  for (std::size_t i = 0; i < candidates.rows(); ++i)
    std::ranges::copy(texts.vectors[i].values, candidates[i].begin());
  Matrix queries(pairs.size(), candidates.columns());
  for (std::size_t i = 0; i < queries.rows(); ++i)
    std::ranges::copy(texts.vector_of(pairs[i].texts[0]), queries[i].begin());
  dot_products(queries, candidates, options.run.accelerator.threads, options.stop,
               [&](std::size_t query, std::span<const float> products) { sink(pairs[query], products); });
}

PairScores score_search(const Texts& texts, std::span<const TextPair> pairs, const Embedder& embedder) {
  std::map<std::string_view, std::set<std::size_t>> passed_over;
  for (const TextPair& pair : pairs) {
    std::set<std::size_t>& own = passed_over[pair.texts[0]];
    own.insert({texts.ids.at(pair.texts[0]), texts.ids.at(pair.texts[1])});
    for (const std::string& positive : pair.more_positives) own.insert(texts.ids.at(positive));
  }
  GravestRows mistakes(
      {.title = "Texts that find another first",
       .text = "If the other fits too, add that pair. If not, make it a negative of the row.",
       .header = {"line", "text", "belongs with", "its rank", "found first"}});
  double first = 0;
  double in_ten = 0;
  std::vector<double> reciprocals;
  const auto find = [&](const TextPair& pair, const std::string& positive,
                        std::span<const float> similarities) {
    const std::set<std::size_t>& no_rivals = passed_over.at(pair.texts[0]);
    const std::size_t due = texts.ids.at(positive);
    std::size_t best = due;
    int rank = 1;
    for (std::size_t other = 0; other < similarities.size(); ++other) {
      // A tie counts against the model, or one that gave all texts the same vector would be perfect.
      if (similarities[other] < similarities[due] || no_rivals.contains(other)) continue;
      ++rank;
      if (similarities[other] >= similarities[best]) best = other;
    }
    first += rank == 1 ? 1 : 0;
    in_ten += rank <= 10 ? 1 : 0;
    reciprocals.push_back(1.0 / rank);
    if (rank == 1) return;
    mistakes.add(rank, {std::to_string(pair.line), shortened(pair.texts[0]), shortened(positive),
                        std::to_string(rank), shortened(texts.all[best])});
  };
  search(texts, pairs, embedder, [&](const TextPair& pair, std::span<const float> similarities) {
    find(pair, pair.texts[1], similarities);
    for (const std::string& positive : pair.more_positives) find(pair, positive, similarities);
  });
  const auto count = static_cast<double>(reciprocals.size());
  const Estimate mrr = mean_estimate("mrr", reciprocals);
  return {{.metrics = {{"recall_at_1", first / count}, {"recall_at_10", in_ten / count}, {"mrr", mrr.value}},
           .estimate = mrr},
          mistakes.section()};
}

PairScores score_similarities(const Texts& texts, std::span<const TextPair> pairs, const Embedder& embedder) {
  Correlation correlation;
  std::vector<float> similarities;
  std::vector<float> scores;
  for (const TextPair& pair : pairs) {
    similarities.push_back(static_cast<float>(
        embedder.similarity(texts.vector_of(pair.texts[0]), texts.vector_of(pair.texts[1]))));
    scores.push_back(static_cast<float>(pair.score.value_or(0)));
    correlation.add(scores.back(), similarities.back());
  }
  GravestRows mistakes({.title = "Largest disagreements",
                        .text = "Pairs whose rank by their cosine is farthest from that by their score.",
                        .header = {"line", "texts", "score", "cosine"}});
  const std::vector<float> by_similarity = ranks_of(similarities);
  const std::vector<float> by_score = ranks_of(scores);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    mistakes.add(std::abs(by_similarity[i] - by_score[i]),
                 {std::to_string(pairs[i].line), shortened(Text{pairs[i].texts[0], pairs[i].texts[1]}),
                  fmt::format("{:g}", scores[i]), figure(similarities[i])});
  }
  return {{.metrics = correlation.compute(), .estimate = spearman_estimate(scores, similarities)},
          mistakes.section()};
}

}  // namespace

PairScores score_pairs(const Embedder& embedder, std::span<const TextPair> pairs) {
  const bool has_scores = pairs.front().score.has_value();
  if (std::ranges::any_of(pairs, [&](const TextPair& pair) { return pair.score.has_value() != has_scores; }))
    refuse("some of the files have scores, and some have none; evaluate them one at a time");
  const Texts texts(embedder, pairs);
  PairScores result =
      has_scores ? score_similarities(texts, pairs, embedder) : score_search(texts, pairs, embedder);
  result.evaluation.examples = std::ssize(pairs);
  result.evaluation.truncated = std::ranges::count(texts.vectors, true, &TextVector::truncated);
  result.evaluation.warnings = texts.warnings;
  return result;
}

}  // namespace levin::tasks
