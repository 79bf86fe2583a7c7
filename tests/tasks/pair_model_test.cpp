#include "tasks/embedding/pair_model.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "levin/tasks/embedding.hpp"
#include "support/bert_samples.hpp"
#include "tasks/embedding/scoring.hpp"

namespace levin::tasks {
namespace {

using Texts = std::vector<std::string>;

class PairLoss : public ::testing::Test {
 protected:
  double loss_of(const std::vector<TextPair>& pairs) const {
    std::vector<Example> examples;
    examples.reserve(pairs.size());
    for (const TextPair& pair : pairs) examples.push_back(encode_pair(pair, "", saved.tokenizer, 24).example);
    Parameters parameters;
    const PairModel model(parameters.root(), saved.config, Pooling::mean);
    saved.load_into(parameters);
    return TrainingStep(model, SGD{}, run).evaluate(examples).at("loss");
  }

  double logit(const std::string& a, const std::string& b) const {
    const auto vectors = embed(std::vector<Text>{{a}, {b}});
    return 20 * std::inner_product(vectors[0].values.begin(), vectors[0].values.end(),
                                   vectors[1].values.begin(), 0.0);
  }

  double picking(const std::string& query, const std::string& target, const Texts& negatives) const {
    double total = 1;
    for (const std::string& negative : negatives)
      total += std::exp(logit(query, negative) - logit(query, target));
    return std::log(total);
  }

  RunOptions run{{.kind = AcceleratorKind::cpu, .threads = 1}, precision_named("32")};
  models::SavedModel saved = models::SavedModel::load(testing::bert_fixture());
  Embedder embed{saved, {.normalize = true}, {.run = run}};
};

TEST_F(PairLoss, TakesTheOtherRowsAndThirdTextsForNegatives) {
  const double due = picking("a b", "c", {"g h i", "d e"}) + picking("f", "g h i", {"c", "d e"}) +
                     picking("c", "a b", {"f"}) + picking("g h i", "f", {"a b"});
  EXPECT_NEAR(loss_of({{{"a b", "c", "d e"}}, {{"f", "g h i", ""}}}), due / 4, 1e-4);
}

TEST_F(PairLoss, TakesEachNegative) {
  EXPECT_NEAR(loss_of({{{"a b", "c", "d e", "", "f", "g h"}}}), picking("a b", "c", {"d e", "f", "g h"}) / 2,
              1e-4);
}

TEST_F(PairLoss, EvaluationSearchesForEachPositiveAmongAllNegatives) {
  // "A" is the query itself to the tokenizer, so it ranks first and each positive second.
  const std::vector<TextPair> rows{{.texts = {"a", "b", "", "", "A"}, .more_positives = {"c", "d e"}}};
  const PairScores scores = score_pairs(embed, rows);
  EXPECT_EQ(scores.evaluation.metrics.at("mrr"), 0.5);
  EXPECT_EQ(scores.mistakes.rows.size(), 3);
}

TEST_F(PairLoss, TakesNoDuplicateForANegative) {
  EXPECT_EQ(loss_of({{{"a", "b"}}, {{"A ", "b"}}}), 0) << "the same row, to the tokenizer";
  EXPECT_EQ(loss_of({{{"a", "b"}}, {{"a", "c"}}}), 0) << "one query with two answers";
  EXPECT_EQ(loss_of({{{"a", "c"}}, {{"b", "c"}}}), 0) << "one answer to two queries";
  EXPECT_EQ(loss_of({{{"a", "b"}}, {{"b", "a"}}}), 0) << "a pair both ways round";
  EXPECT_EQ(loss_of({{{"a", "b", "b"}}}), 0);
}

TEST_F(PairLoss, RanksScoredPairsWhateverTheirScale) {
  const double due = std::log(1 + std::exp((logit("c", "d e") - logit("a b", "f")) / 4));
  EXPECT_NEAR(loss_of({{{"a b", "f"}, 1}, {{"c", "d e"}, 0}}), due, 1e-4);
  EXPECT_NEAR(loss_of({{{"a b", "f"}, -20}, {{"c", "d e"}, -700}}), due, 1e-4);
}

}  // namespace
}  // namespace levin::tasks
