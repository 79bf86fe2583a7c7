// What holds for every family by itself. tests/peers compares each with transformers.

#include <gmock/gmock.h>

#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "support/bert_samples.hpp"
#include "tasks/heads/sequence_model.hpp"

namespace levin::models {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

class EachFamily : public ::testing::TestWithParam<const char*> {
 protected:
  EachFamily() {
    Config& config = model_.config;
    config.model_type = GetParam();
    if (!family_of(config).takes_types) config.token_types = 1;
    if (config.model_type == "electra") config.embedding_width = 10;
    if (config.model_type == "modernbert") config.modern = {.local_layers = 2, .window = 2};
    config.classifier_dropout = 0.25;
    model_.head = {sequence_architecture(config), {"a", "b", "c"}};
  }

  void make_weights(tasks::Pooling pooling) {
    const Parameters parameters;
    const tasks::SequenceModel network(parameters.root(), model_.config, 3, {}, pooling);
    model_.weights = parameters.get_all();
  }

  std::vector<float> logits(tasks::Pooling pooling) const {
    Parameters parameters;
    const tasks::SequenceModel network(parameters.root(), model_.config, 3, {}, pooling);
    EXPECT_THAT(describe(model_.load_into(parameters)), ::testing::IsEmpty());
    const Tokenizer& tokenizer = model_.tokenizer;
    const Example example = make_example(tokenizer.model_input(tokenizer.encode("a bad cab, faded")));
    const Array result = Predictor(network, {.precision = precision_named("32")})(example).front();
    return {result.values<float>().begin(), result.values<float>().end()};
  }

  SavedModel model_ = SavedModel::load(testing::bert_fixture());
};

TEST_P(EachFamily, WhatIsSavedComesBack) {
  make_weights(tasks::Pooling::cls);
  const testing::TempDir folder;
  model_.save(folder.path());
  const SavedModel loaded = SavedModel::load(folder.path());
  EXPECT_EQ(loaded.config, model_.config);
  EXPECT_TRUE(loaded.weights == model_.weights);
  EXPECT_EQ(loaded.tokenizer.fingerprint(), model_.tokenizer.fingerprint());
}

TEST_P(EachFamily, AHeadOnTheMeanBecomesAStockOneAndBack) {
  make_weights(tasks::Pooling::mean);
  const std::vector<float> expected = logits(tasks::Pooling::mean);
  EXPECT_FALSE(remove_mean_head(model_));
  add_mean_head(model_);
  EXPECT_THAT(logits(tasks::Pooling::cls), Pointwise(FloatNear(5e-3), expected));
  ASSERT_TRUE(remove_mean_head(model_));
  EXPECT_THAT(logits(tasks::Pooling::mean), Pointwise(FloatNear(1e-5), expected));
}

INSTANTIATE_TEST_SUITE_P(Families, EachFamily,
                         ::testing::Values("bert", "roberta", "xlm-roberta", "camembert", "distilbert",
                                           "mpnet", "electra", "modernbert"));

}  // namespace
}  // namespace levin::models
