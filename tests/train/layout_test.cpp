// What a model computes does not depend on how its batch is packed, padded or split, or else it is refused.

#include <gmock/gmock.h>

#include "core/random.hpp"
#include "levin/losses.hpp"
#include "levin/sampling.hpp"
#include "support/errors.hpp"
#include "train/step/compiled_model.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr std::int64_t kWidth = 4;

struct Context {
  Step& step;
  const Batch& batch;
  Scope scope;

  Tensor weight(const std::string& name, const Shape& shape) const {
    return scope.parameter(name, shape, Init::uniform(0.7));
  }
  Tensor words() const {
    return Embedding(scope / "words", Encoder::kWords, kWidth, Init::uniform(1))(batch["ids"]);
  }
  Loss classify(const Tensor& x) const {
    return mean(cross_entropy(Linear(scope / "head", x.dim(-1), 2)(x), batch["label"]));
  }
};

using LossOf = std::function<Loss(const Context&)>;

struct AnyModel {
  Scope scope;
  LossOf function;

  Loss loss(Step& step, const Batch& batch) const { return function({step, batch, scope}); }
};

struct Layout {
  bool tight;  // One row, or else rows and examples that are padded as for a plugin.
  int parts;
};

constexpr std::array kLayouts{Layout{true, 1}, Layout{false, 1}, Layout{true, 2}, Layout{false, 3},
                              Layout{true, 5}};

struct Stepped {
  double loss = 0;
  NamedArrays weights;
};

// At a rate of 1, the weights show the gradients.
Stepped step_in(const Layout& layout, const LossOf& loss,
                const std::vector<Example>& batch = sentences(1, 5, 9)) {
  Parameters parameters;
  WatchedBackend backend(layout.tight);
  train::CompiledModel model(backend, AnyModel{parameters.root(), loss},
                             {.optimizer = SGD{}, .update = {.accumulate = layout.parts}});
  const double value = model.train(model.prepare(batch), 1, 1).fetch().metrics.at("loss");
  return {value, parameters.get_all()};
}

void expect_same_everywhere(const LossOf& loss, std::span<const Layout> layouts = kLayouts) {
  const Stepped first = step_in(layouts[0], loss);
  for (const Layout& layout : layouts.subspan(1)) {
    const Stepped other = step_in(layout, loss);
    EXPECT_NEAR(other.loss, first.loss, 1e-5) << layout.tight << layout.parts;
    EXPECT_LT(largest_difference(other.weights, first.weights), 1e-5) << layout.tight << layout.parts;
  }
}

std::string refusal_in(const Layout& layout, const LossOf& loss) {
  return error_from<InputError>([&] { step_in(layout, loss); });
}

Tensor sliced_back(const Tensor& x) { return pad(slice(x, 1, 0, x.dim(1) - 1), 1, 1, 0); }

TEST(Layout, AConvolutionOfSlicesIsRefusedWithItsLineAndARemedy) {
  const LossOf leaky = [](const Context& in) {
    const Tensor x = in.words();
    return in.classify(in.batch.mean_over_tokens(tanh(concatenate({x, sliced_back(x)}, 2))));
  };
  for (const Layout& layout : kLayouts) {
    EXPECT_THAT(refusal_in(layout, leaky),
                AllOf(HasSubstr("how its examples are packed"), HasSubstr("slice at "),
                      HasSubstr("layout_test.cpp:"), HasSubstr("conv1d")));
  }
}

TEST(Layout, AModelThatMasksWhatItMixesIsNotRefused) {
  const LossOf by_hand = [](const Context& in) {
    const Tensor x = in.words();
    const Tensor before = where(expand_dims(in.batch.positions() > 0, 2), sliced_back(x), 0.0);
    return in.classify(in.batch.mean_over_tokens(tanh(x * before + before)));
  };
  const LossOf shifted = [](const Context& in) {
    const Tensor x = in.words();
    const Tensor before = shift(x, 1, 1);
    return in.classify(in.batch.mean_over_tokens(tanh(x * before + before)));
  };
  expect_same_everywhere(by_hand);
  EXPECT_LT(largest_difference(step_in(kLayouts[0], by_hand).weights, step_in(kLayouts[0], shifted).weights),
            1e-6);

  expect_same_everywhere([](const Context& in) {
    const Tensor x = in.words();
    const Tensor ids = in.batch.segments();
    const Tensor scores = matmul(x, transpose(x, {0, 2, 1}));
    const Tensor weights = softmax(where(equal(expand_dims(ids, 2), expand_dims(ids, 1)), scores, -1e9));
    return in.classify(in.batch.first_tokens(matmul(dropout(in.step, in.scope, weights, 0.3), x)));
  });
  expect_same_everywhere([](const Context& in) { return mean(square(0.1 * sum(sum(in.words(), 0), 0))); },
                         std::span(kLayouts).first(2));
}

TEST(Layout, AttentionWithoutSegmentsStaysInsideEachExample) {
  const auto attending = [](bool has_segments) -> LossOf {
    return [=](const Context& in) {
      const Tensor x = in.words();
      return in.classify(in.batch.first_tokens(
          attention(x, x, x, {.segments = has_segments ? in.batch.segments() : Tensor()})));
    };
  };
  expect_same_everywhere(attending(false));
  EXPECT_EQ(step_in(kLayouts[0], attending(false)).weights, step_in(kLayouts[0], attending(true)).weights);
}

TEST(Layout, InBatchNegativesIgnorePaddingAndAreRefusedInParts) {
  const LossOf contrastive = [](const Context& in) {
    const Tensor x = in.words();
    const Tensor scores = linear(in.batch.first_tokens(x), in.batch.mean_over_tokens(x));
    const Tensor labels = arange(scores.dim(0));
    return mean(cross_entropy(scores, labels)) + mean(cross_entropy(transpose(scores, {1, 0}), labels));
  };
  expect_same_everywhere(contrastive, std::span(kLayouts).first(2));
  for (const Layout& layout : std::span(kLayouts).subspan(2))
    EXPECT_THAT(refusal_in(layout, contrastive), AllOf(HasSubstr("is split"), HasSubstr("Step::gather")));
}

TEST(Layout, MeansOfProductsAndOfScatteredSumsLeavePaddingOut) {
  const auto vectors = [](const Context& in) {
    return in.batch.mean_over_tokens(in.words()) + in.weight("bias", {kWidth});
  };
  expect_same_everywhere([&](const Context& in) { return mean(linear(vectors(in), vectors(in))); },
                         std::span(kLayouts).first(2));
  expect_same_everywhere([&](const Context& in) { return mean(square(vectors(in) - mean(vectors(in), 0))); },
                         std::span(kLayouts).first(2));
  expect_same_everywhere([](const Context& in) {
    const Tensor sums =
        scatter_add(full({in.batch["label"].dim(0), kWidth}, 0), in.batch.segments() - 1, in.words());
    return mean(square(sums + 1.0));
  });
  expect_same_everywhere(
      [&](const Context& in) {
        return mean(square(scatter_add(full({3, kWidth}, 0), in.batch["label"], vectors(in))));
      },
      std::span(kLayouts).first(2));
}

TEST(Layout, ADivisionByThePaddedSizeIsRefusedWhereThereIsPadding) {
  const LossOf by_size = [](const Context& in) {
    const Tensor x = in.batch.mean_over_tokens(in.words());
    return Loss{{{sum(x), x.dim(0)}}};
  };
  EXPECT_EQ(refusal_in({true, 1}, by_size), "(nothing was thrown)");
  EXPECT_THAT(refusal_in({false, 1}, by_size), HasSubstr("the empty examples"));
}

TEST(Layout, SoIsOneThatOnlyAConstantCarries) {
  const auto vectors = [](const Context& in) { return in.batch.mean_over_tokens(in.words()); };
  const LossOf by_examples = [&](const Context& in) {
    const Tensor z = vectors(in);
    return mean(square(z) / z.dim(0));
  };
  const LossOf by_factor = [&](const Context& in) {
    const Tensor z = tanh(vectors(in) * 2.0);
    return mean(square(z)) * (1 / std::sqrt(z.shape()[0]));
  };
  for (const LossOf& loss : {by_examples, by_factor}) {
    EXPECT_THAT(refusal_in({false, 1}, loss),
                AllOf(HasSubstr("the size of an axis"), HasSubstr("layout_test.cpp:")));
    EXPECT_THAT(refusal_in({true, 2}, loss), HasSubstr("the size of an axis"));
  }
  EXPECT_THAT(refusal_in({true, 1},
                         [](const Context& in) {
                           const Tensor x = in.words();
                           return mean(square(x) / x.dim(1));
                         }),
              HasSubstr("how its examples are packed"));
  EXPECT_THAT(refusal_in({false, 1},
                         [&](const Context& in) {
                           const Tensor all = in.step.gather(in.batch, vectors(in));
                           return mean(square(take(all, in.batch.places())) / all.dim(0));
                         }),
              HasSubstr("the empty examples"));
  expect_same_everywhere([&](const Context& in) { return mean(square(vectors(in)) / vectors(in).dim(1)); });
}

TEST(Layout, AModelIsCheckedUntilDifferentExamplesHaveBeenCompared) {
  struct Centred {
    std::string field;
    Tensor forward(Step& /*step*/, const Batch& batch) const {
      const Tensor x = cast(batch[field], DType::f32);
      return x - expand_dims(max(x, x.rank() - 1), -1);
    }
  };
  const auto example = [](int id, int value) {
    return Example{.values = {{"id", id}, {"value", value}}, .tokens = {{"ids", std::vector{value, value}}}};
  };
  const std::vector<std::vector<Example>> beginnings{
      {example(1, 1)}, std::vector(4, example(1, 1)), {example(1, 1), example(2, 1), example(3, 1)}};
  std::vector mixed(6, example(1, 1));
  mixed.push_back(example(1, 5));
  for (const std::string field : {"ids", "value"}) {
    for (const std::vector<Example>& first : beginnings) {
      const Predictor predict(Centred{field}, on_cpu());
      EXPECT_EQ(predict(first).size(), first.size());
      for (int call = 0; call < 2; ++call)
        EXPECT_THAT(error_from<InputError>([&] { predict(mixed); }),
                    HasSubstr("the model's result depends on"))
            << field;
    }
  }
}

TEST(Layout, RandomDrawsDoNotDependOnIt) {
  expect_same_everywhere([](const Context& in) {
    const auto seed = [&] { return in.step.seed(in.scope / "noise"); };
    Tensor x = in.words();
    x = x * bernoulli(sigmoid(x), seed());
    x = x + normal_like(x, seed());
    x = in.batch.mean_over_tokens(x) + uniform_like(in.batch.zeros({kWidth}), seed());
    return mean(cross_entropy(x, categorical(x, seed())));
  });
}

TEST(Layout, PaddingIsFiniteWhereTheDataIs) {
  std::vector<Example> batch = sentences(1, 5, 9);
  for (Example& example : batch) {
    example.values["price"] = 2.5F;
    example.values["pieces"] = 2;
    example.tokens["counts"] = std::vector(example.tokens.at("ids").size(), 3.0F);
  }
  const LossOf loss = [](const Context& in) {
    const Tensor scale = in.weight("scale", {1});
    return mean(square(scale * log(in.batch["price"]))) + mean(square(scale / in.batch["counts"])) +
           mean(square(scale / in.batch["pieces"]));
  };
  const double first =
      step_in(kLayouts[0], [](const Context& in) { return mean(in.weight("scale", {1})); }).loss;
  const double slope = 2 * (std::pow(std::log(2.5), 2) + 1.0 / 9 + 1.0 / 4);
  for (const Layout& layout : kLayouts)
    EXPECT_NEAR(step_in(layout, loss, batch).weights.at("scale").item(), first * (1 - slope), 1e-5);
}

TEST(Layout, ExamplesOfSeveralRowsKeepTheirPlaceThroughALayer) {
  struct Patches {
    Scope scope;
    Linear embed{scope / "embed", 2, 3};
    Tensor forward(Step& /*step*/, const Batch& batch) const { return mean(embed(batch["x"]), 1); }
  };
  const Parameters parameters;
  const Predictor predict(Patches{parameters.root()}, on_cpu());
  const std::vector<Example> batch{{.values = {{"x", Array(std::vector{1.0F, 2.0F, 3.0F, 4.0F}, {2, 2})}}},
                                   {.values = {{"x", Array(std::vector{0.0F, 1.0F, 5.0F, 2.0F}, {2, 2})}}}};
  EXPECT_EQ(predict(batch)[1], predict(batch[1]));
}

// Layers on tokens [rows, length, width]. Those from `kFirstLeaky` on let examples into each other.
constexpr int kFirstLeaky = 8;
constexpr int kTokenLayers = 12;

Tensor token_layer(int kind, const Context& in, const Scope& scope, const Tensor& x) {
  const auto turned = [](const Tensor& y) { return transpose(y, {0, 2, 1}); };
  switch (kind) {
    case 0: return tanh(Linear(scope, kWidth, kWidth)(x));
    case 1: return x + SelfAttention(scope, kWidth, {.heads = 2, .dropout = 0.2})(in.step, x);
    case 2:
      return turned(Conv1d(scope, kWidth, kWidth, 3, {.padding = 2, .dilation = 2, .groups = 2})(turned(x)));
    case 3: return LSTM(scope, kWidth, kWidth / 2, {.bidirectional = true})(x);
    case 4: return 0.3 * cumsum(x, 1) + shift(x, 1, -2);
    case 5: return dropout(in.step, scope, x, 0.3);
    case 6: return x - in.batch.to_tokens(in.batch.last_tokens(x)) * 0.5;
    case 7: return BatchNorm(scope, kWidth, {.axis = -1})(in.step, x);
    case 8: return x + sliced_back(x);
    case 9: return x + expand_dims(mean(x, 1), 1);
    case 10: return x + expand_dims(sin(arange(x.dim(1))), 1);
    default: return x + matmul(softmax(matmul(x, turned(x))), x);
  }
}

// From vectors [examples, width]. The first three treat each example alone.
Loss example_loss(int kind, const Context& in, const Tensor& x) {
  switch (kind) {
    case 0: return in.classify(x);
    case 1: return mean(huber_loss(top_k(x, 2).values, one_hot(in.batch["label"], 2)));
    case 2: return mean(square(x), expand_dims(in.batch["label"] + 1, 1));
    case 3: return mean(cross_entropy(linear(x, tanh(x)), arange(x.dim(0))));
    case 4: return in.classify(x - max(x, 0));
    default: return mean(cosine_similarity(expand_dims(x, 1), tanh(x)));
  }
}

TEST(Layout, RandomModelsGiveOneLossAndGradientOrAreRefused) {
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const auto drawn = [&](int index, int count) {
      return static_cast<int>(random::draw64(seed, index) % count);
    };
    const std::array layers{drawn(0, kFirstLeaky), drawn(1, kTokenLayers), drawn(2, kFirstLeaky)};
    const int head = drawn(3, 6);
    SCOPED_TRACE(::testing::PrintToString(layers) + " " + std::to_string(head));
    const LossOf loss = [&](const Context& in) {
      Tensor x = in.words();
      for (int i = 0; i < std::ssize(layers); ++i) x = token_layer(layers[i], in, in.scope / i, x);
      return example_loss(head, in,
                          drawn(4, 2) == 0 ? in.batch.mean_over_tokens(x)
                                           : in.batch.last_tokens(x) + in.batch.first_tokens(x));
    };
    const bool needs_whole_batch = head >= 3 || std::ranges::count(layers, 7) > 0;
    std::optional<Stepped> first;
    for (const Layout& layout : kLayouts) {
      try {
        const Stepped stepped = step_in(layout, loss);
        if (!first) first = stepped;
        EXPECT_NEAR(stepped.loss, first->loss, 1e-4);
        EXPECT_LT(largest_difference(stepped.weights, first->weights), 1e-4);
      } catch (const InputError& error) {
        ++refused;
        EXPECT_TRUE(layers[1] >= kFirstLeaky || (needs_whole_batch && layout.parts > 1)) << error.what();
      }
    }
  }
  EXPECT_GT(refused, 40);
}

// Labels and ids

std::vector<Example> labelled(const std::vector<std::int32_t>& labels) {
  std::vector<Example> batch = sentences(1, static_cast<int>(labels.size()), 9);
  for (std::size_t i = 0; i < labels.size(); ++i) batch[i].values["label"] = labels[i];
  return batch;
}

Loss plain_loss(const Context& in) { return in.classify(in.batch.mean_over_tokens(in.words())); }

TEST(Ranges, ALabelOrAnIdBeyondItsRangeIsRefusedByItsField) {
  for (const Layout& layout : kLayouts) {
    for (const std::int32_t label : {2, -1}) {
      EXPECT_THAT(error_from<InputError>([&] {
                    step_in(layout, plain_loss, labelled({0, 1, 1, label, 0}));
                  }),
                  HasSubstr("the field \"label\" gives the label " + std::to_string(label) +
                            ", but there are 2 classes"));
    }
  }
  std::vector<Example> batch = sentences(1, 5, 9);
  batch[4].tokens["ids"].mutable_values<std::int32_t>()[2] = Encoder::kWords;
  const LossOf by_take = [](const Context& in) {
    return mean(take(in.weight("table", {Encoder::kWords, 2}), in.batch["ids"]));
  };
  EXPECT_EQ(error_from<InputError>([&] { step_in(kLayouts[1], plain_loss, batch); }),
            "the field \"ids\" gives the id 23, but words.weight has only the rows 0 to 22");
  EXPECT_THAT(error_from<InputError>([&] { step_in(kLayouts[0], by_take, batch); }),
              HasSubstr("table has only"));

  const LossOf by_position = [](const Context& in) {
    return mean(Embedding(in.scope / "places", 6, 2)(in.batch.positions() + 2));
  };
  EXPECT_THAT(refusal_in(kLayouts[0], by_position), HasSubstr("the position of a token gives the id 6"));
  const LossOf from_one = [](const Context& in) {
    return mean(cross_entropy(in.batch.first_tokens(in.words()), in.batch["label"] - 1));
  };
  EXPECT_THAT(refusal_in(kLayouts[0], from_one), HasSubstr("the field \"label\" gives the label -1"));
}

TEST(Ranges, AnIgnoredLabelIsLeftOutOfTheMean) {
  const LossOf fused = [](const Context& in) {
    const Tensor x = in.batch.mean_over_tokens(in.words());
    const auto [loss, prediction] =
        linear_cross_entropy(x, in.weight("head", {2, kWidth}), {}, in.batch["label"]);
    return mean(0.5 * loss + smoothed_cross_entropy(x, in.batch["label"], 0.1)) +
           mean(equal(prediction, in.batch["label"]));
  };
  const LossOf moved = [](const Context& in) {
    const Tensor losses = cross_entropy(in.batch.first_tokens(in.words()), in.batch["label"]);
    return mean(slice(expand_dims(clamp(losses, 0.1, 10.0), 1) * in.weight("factors", {3}), 1, 0, 2));
  };
  for (const LossOf& loss : {LossOf(plain_loss), fused, moved}) {
    const Stepped expected = step_in(kLayouts[0], loss, labelled({0, 1, 1}));
    for (const Layout& layout : kLayouts) {
      const Stepped stepped = step_in(layout, loss, labelled({0, 1, 1, kIgnoredLabel, kIgnoredLabel}));
      EXPECT_NEAR(stepped.loss, expected.loss, 1e-6);
      EXPECT_LT(largest_difference(stepped.weights, expected.weights), 1e-6);
    }
  }
}

struct Counted : Metric {
  void update(std::span<const Array> arrays) override {
    for (const Array& array : arrays) rows += static_cast<double>(array.shape()[0]);
  }
  MetricValues compute() const override { return {{"rows", rows}}; }

  double rows = 0;
};

TEST(Ranges, AnIgnoredLabelIsLeftOutOfWhatIsComputedFromIt) {
  const LossOf loss = [](const Context& in) {
    const Tensor labels = in.batch["label"];
    const Tensor logits = in.batch.first_tokens(in.words());
    const Tensor correct = equal(argmax(logits), labels);
    in.step.log("accuracy", mean(correct));
    in.step.log("error", mean(1 - correct));
    in.step.log("wrong", mean(logical_not(correct)));
    in.step.log("percent", mean(where(correct, 100.0, 0.0)));
    in.step.log("distance", mean(abs(argmax(logits) - labels)));
    in.step.log("overconfidence", mean(max(softmax(logits), 1) - correct));
    in.step.log("top_two", mean(max(equal(top_k(logits, 2).indices, expand_dims(labels, 1)), 1)));
    in.step.log("labelled", mean(labels >= 0));
    in.step.track("seen", Counted(), {logits, labels});
    const Tensor losses = cross_entropy(logits, labels);
    in.step.log("likelihood", mean(exp(-losses)));
    return mean(losses + 1.0);
  };
  const auto figures = [&](const Layout& layout, const std::vector<std::int32_t>& labels) {
    WatchedBackend backend(layout.tight);
    train::CompiledModel model(backend, AnyModel{Parameters().root(), loss},
                               {.update = {.accumulate = layout.parts}});
    train::Tally tally;
    model.evaluate(model.prepare(labelled(labels)), tally);
    return tally.compute();
  };
  MetricValues expected = figures(kLayouts[0], {0, 1, 2, 3, 1});
  EXPECT_EQ(expected.at("rows"), 10);
  expected["labelled"] = 5.0 / 7;
  for (const Layout& layout : kLayouts) {
    for (const auto& [name, value] : figures(layout, {0, 1, 2, 3, 1, kIgnoredLabel, kIgnoredLabel}))
      EXPECT_NEAR(value, expected.at(name), 1e-5) << name;
  }
}

TEST(Ranges, AnIntegerThatIsNoLabelMayBeMinusOneHundred) {
  const LossOf depth = [](const Context& in) {
    return mean(in.batch["label"] + 0.0 * in.weight("bias", {1}));
  };
  EXPECT_EQ(step_in(kLayouts[1], depth, labelled({20, kIgnoredLabel})).loss, -40);
}

TEST(Ranges, AnExampleWithAnIgnoredLabelCountsIfItHasAnotherLoss) {
  const LossOf either = [](const Context& in) {
    const Tensor x = in.batch.first_tokens(in.words());
    return mean(where(in.batch["label"] >= 0, cross_entropy(x, in.batch["label"]), sum(x * 0.0, 1) + 9.0));
  };
  EXPECT_NEAR(step_in(kLayouts[1], either, labelled({1, kIgnoredLabel})).loss,
              (step_in(kLayouts[0], either, labelled({1})).loss + 9) / 2, 1e-6);
}

TEST(Ranges, ALabelThatTheModelGivesNoWeightMayBeAnything) {
  const LossOf weighted = [](const Context& in) {
    const Tensor labels = in.batch["label"];
    return mean(cross_entropy(in.batch.first_tokens(in.words()), labels), (labels >= 0) & (labels < 255));
  };
  EXPECT_NEAR(step_in(kLayouts[1], weighted, labelled({0, 3, -1, 255})).loss,
              step_in(kLayouts[0], weighted, labelled({0, 3})).loss, 1e-6);
  EXPECT_THROW(step_in(kLayouts[0], weighted, labelled({0, 4})), InputError);
}

}  // namespace
}  // namespace levin::testing
