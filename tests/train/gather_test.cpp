// Losses in which the examples of a batch meet, and examples that join several sequences.

#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

// Each sentence tells itself from all others. `head` stands after the gather, and a term reads the states
// too.
struct Contrastive {
  Encoder encoder;
  Linear head{encoder.scope / "head", Encoder::kWidth, Encoder::kWidth};
  bool gathers = true;

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor states = batch.mean_over_tokens(encoder.encode(step, batch));
    const Tensor all = gathers ? step.gather(batch, states) : states;
    const Tensor logits = linear(head(take(all, batch.places())), all);
    return mean(cross_entropy(logits, batch.places())) + mean(square(states));
  }
};

struct Stepped {
  double loss, evaluation;
  NamedArrays weights;
};

Stepped two_steps(int accumulate, bool gathers) {
  Parameters parameters;
  const Contrastive model{.encoder = {parameters.root()}, .gathers = gathers};
  TrainingStep step(model, SGD{.learning_rate = 0.1}, on_cpu(), {.accumulate = accumulate});
  step(sentences(1, 7));
  step(sentences(2, 5));
  Stepped stepped{step.metrics().at("loss"), step.evaluate(sentences(3, 6)).at("loss")};
  step.close();
  stepped.weights = parameters.get_all();
  return stepped;
}

TEST(Gather, GivesTheLossAndGradientsOfOnePartWhateverTheAccumulation) {
  const Stepped whole = two_steps(1, false);
  for (const int accumulate : {1, 2, 4, 7}) {
    SCOPED_TRACE(accumulate);
    const Stepped parts = two_steps(accumulate, true);
    EXPECT_NEAR(parts.loss, whole.loss, 1e-5);
    EXPECT_NEAR(parts.evaluation, whole.evaluation, 1e-5);
    EXPECT_LT(largest_difference(parts.weights, whole.weights), 1e-5);
  }
}

struct GathersTwice {
  Encoder encoder;

  Tensor forward(Step& step, const Batch& batch) const {
    const Tensor all = step.gather(batch, batch.first_tokens(encoder.encode(step, batch)));
    return take(step.gather(batch, tanh(take(all, batch.places()))), batch.places());
  }
  Loss loss(Step& step, const Batch& batch) const { return mean(forward(step, batch)); }
};

TEST(Gather, RefusesWhatItCannotDoExactly) {
  const Parameters parameters;
  const GathersTwice model{{parameters.root()}};
  const auto train = [&](int accumulate) {
    return error_from(
        [&] { TrainingStep(model, SGD{}, on_cpu(), {.accumulate = accumulate})(sentences(1, 4)); });
  };
  EXPECT_EQ(train(1), "(nothing was thrown)");
  EXPECT_THAT(train(2), HasSubstr("depends on a gathered one"));
  EXPECT_THAT(error_from([&] { Predictor(model, on_cpu())(sentences(1, 4)); }), HasSubstr("is for a loss"));
}

struct Sequences {
  Encoder encoder;

  std::vector<Tensor> forward(Step& step, const Batch& batch) const {
    const Batch parts = batch.has("starts") ? batch.split(batch["starts"]) : batch;
    const Tensor states = encoder.encode(step, parts);
    return {states, parts.to_tokens(parts.first_tokens(states)),
            parts.to_tokens(parts.sum_over_tokens(states))};
  }
};

TEST(Split, EachSequenceIsComputedAsIfItWereAlone) {
  const Parameters parameters;
  const Sequences model{{parameters.root()}};
  const Predictor predict(model, on_cpu());
  const std::vector<std::vector<std::int32_t>> lengths{{3, 5, 2}, {4, 0, 1}, {6, 2, 0}};
  std::vector<Example> joined;
  std::vector<std::vector<Prediction>> alone(lengths.size());
  for (const std::vector<std::int32_t>& row : lengths) {
    std::vector<std::int32_t> ids;
    std::vector<std::int32_t> starts;
    for (const std::int32_t length : row) {
      starts.push_back(static_cast<std::int32_t>(ids.size()));
      if (length == 0) continue;
      const Example own{.tokens = sentence(ids.size(), length, 0).tokens};
      std::ranges::copy(own.tokens.at("ids").values<std::int32_t>(), std::back_inserter(ids));
      alone[joined.size()].push_back(predict(own));
    }
    joined.push_back({.values = {{"starts", starts}}, .tokens = {{"ids", ids}}});
  }

  const std::vector<Prediction> found = predict(joined);
  for (std::size_t row = 0; row < found.size(); ++row) {
    for (std::size_t output = 0; output < found[row].size(); ++output) {
      std::vector<float> due;
      for (const Prediction& own : alone[row])
        std::ranges::copy(own[output].values<float>(), std::back_inserter(due));
      EXPECT_LT(largest_difference(found[row][output], Array(due, found[row][output].shape())), 1e-5);
    }
  }
}

}  // namespace
}  // namespace levin::testing
