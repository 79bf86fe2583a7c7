// Among a batch's packed tokens, a layer does what it does to each example in a tensor of its own. That form
// is the one that tests/peers/test_layers.py compares with PyTorch.

#include <gmock/gmock.h>

#include "core/random.hpp"
#include "support/errors.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

constexpr std::int64_t kWidth = 6;
constexpr std::int64_t kRegions = 3;

Array random_rows(std::uint64_t seed, std::int64_t rows) {
  std::vector<float> values(rows * kWidth);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(random::draw64(seed, i) % 200) / 100 - 1;
  return {values, {rows, kWidth}};
}

// The first three tokens of each are its source. The last example has none.
std::vector<Example> examples(bool as_tokens) {
  std::vector<Example> all;
  for (const int length : {7, 4, 90, 60, 5}) {
    const int sources = length == 5 ? 0 : 3;
    std::vector<std::int32_t> is_source(length);
    std::fill_n(is_source.begin(), sources, 1);
    Example& example = all.emplace_back();
    Example::Fields& fields = as_tokens ? example.tokens : example.values;
    fields = {{"x", random_rows(length, length)}, {"is_source", is_source}};
    example.values["regions"] = random_rows(length + 1, kRegions);
    example.values["starts"] = std::vector{0, 3};
  }
  return all;
}

// Gives [examples, ...].
using Layer = std::function<Tensor(Step&, const Scope&, const Batch&, bool is_packed)>;

Tensor total(const Batch& batch, const Tensor& x, bool is_packed) {
  return (is_packed ? batch.sum_over_tokens(x) : sum(x, 1)) / 20.0;
}

struct LayerModel {
  Scope scope;
  Layer layer;
  bool is_packed;

  Loss loss(Step& step, const Batch& batch) const {
    return mean(sum(sin(flatten(layer(step, scope, batch, is_packed)) + 1.0), 1));
  }
};

// At a rate of 1, the weights show the gradients.
NamedArrays after_a_step(const Layer& layer, const std::vector<Example>& batch, AcceleratorKind kind,
                         int parts = 1) {
  Parameters parameters;
  RunOptions run = on_cpu();
  run.accelerator.kind = kind;
  TrainingStep step(LayerModel{parameters.root(), layer, !batch[0].tokens.empty()}, SGD{.learning_rate = 1},
                    run, {.accumulate = parts});
  step(batch);
  NamedArrays found = parameters.get_all();
  found["loss"] = static_cast<float>(step.metrics().at("loss"));
  return found;
}

void expect_as_for_each_alone(const Layer& layer) {
  const std::vector<Example> alone = examples(false);
  NamedArrays expected;
  for (const Example& example : alone) {
    for (const auto& [name, array] : after_a_step(layer, {example}, AcceleratorKind::cpu)) {
      const auto mean =
          expected.try_emplace(name, DType::f32, array.shape()).first->second.mutable_values<float>();
      for (std::size_t i = 0; i < mean.size(); ++i)
        mean[i] += array.values<float>()[i] / static_cast<float>(alone.size());
    }
  }
  for (const auto kind : {AcceleratorKind::cpu, AcceleratorKind::xla_cpu})
    EXPECT_LT(largest_difference(after_a_step(layer, examples(true), kind), expected), 2e-5)
        << to_string(kind);
}

TEST(PackedLayers, AnLstmStartsEachExampleFromItsOwnStateAndGivesItsLast) {
  expect_as_for_each_alone([](Step&, const Scope& scope, const Batch& batch, bool is_packed) {
    const LSTM encoder(scope / "encoder", kWidth, 4, {.layers = 2, .bidirectional = true});
    const LSTM decoder(scope / "decoder", kWidth, 4, {.layers = 2, .bidirectional = true});
    const Tensor learnt = scope.parameter("start", {1, 4, 4}, Init::uniform(1));
    const LSTMState summary = encoder(batch["regions"], {.hidden = learnt}).state;
    const LSTMState again = encoder(batch["x"], {.hidden = learnt, .cell = summary.cell}).state;
    const auto [output, state] = decoder(batch["x"], again);
    return concatenate({total(batch, output, is_packed), flatten(state.hidden), flatten(state.cell)}, 1);
  });
}

// The tokens attend to their source and to the regions, and the regions attend to the tokens.
Layer attending(double dropout) {
  return [dropout](Step& step, const Scope& scope, const Batch& batch, bool is_packed) {
    const auto layer = [&](int index) {
      return CrossAttention(scope / index, kWidth,
                            {.heads = 2, .dropout = dropout, .init = Init::uniform(1)});
    };
    const Tensor x = is_packed ? batch.split(batch["starts"])["x"] : batch["x"];
    const Tensor translated = layer(0)(step, x, tanh(x), batch["is_source"]);
    const Tensor captioned = layer(1)(step, batch["x"], batch["regions"]);
    const Tensor learnt = broadcast_to(scope.parameter("queries", {1, 2, kWidth}, Init::uniform(1)),
                                       {batch["regions"].dim(0), 2, kWidth});
    const Tensor pooled = layer(2)(step, learnt, batch["x"], 1 - batch["is_source"]);
    const Tensor mixed = layer(3)(step, pooled, batch["regions"]);
    return concatenate(
        {total(batch, translated * captioned + translated, is_packed), flatten(pooled + mixed)}, 1);
  };
}

TEST(PackedLayers, CrossAttentionStaysWithinEachExample) { expect_as_for_each_alone(attending(0)); }

TEST(PackedLayers, CrossAttentionDropsTheSameInAnyLayout) {
  const NamedArrays expected = after_a_step(attending(0.3), examples(true), AcceleratorKind::cpu);
  EXPECT_GT(largest_difference(after_a_step(attending(0), examples(true), AcceleratorKind::cpu), expected),
            0.01);
  EXPECT_LT(
      largest_difference(after_a_step(attending(0.3), examples(true), AcceleratorKind::cpu, 5), expected),
      2e-5);
  EXPECT_LT(
      largest_difference(after_a_step(attending(0.3), examples(true), AcceleratorKind::xla_cpu), expected),
      2e-5);
}

TEST(PackedLayers, WhatFitsNeitherTheTokensNorTheExamplesIsRefused) {
  const auto refusal_of = [](const std::function<Tensor(Step&, const Scope&, const Tensor&)>& use) {
    const Layer layer = [&](Step& step, const Scope& scope, const Batch& batch, bool) {
      return use(step, scope, batch["x"]);
    };
    return error_from<InputError>([&] { after_a_step(layer, examples(true), AcceleratorKind::cpu); });
  };
  EXPECT_THAT(refusal_of([](Step&, const Scope& scope, const Tensor& x) {
                return LSTM(scope, kWidth, 4)(x, {.hidden = full({1, 5, 4}, 0)}).output;
              }),
              HasSubstr("[sequences, layers * directions, width], here [5, 1, 4]"));
  EXPECT_THAT(refusal_of([](Step& step, const Scope& scope, const Tensor& x) {
                return CrossAttention(scope, kWidth, {})(step, x, full({2, 3, kWidth}, 0));
              }),
              HasSubstr("a row for each example"));
  EXPECT_THAT(refusal_of([](Step& step, const Scope& scope, const Tensor& x) {
                return CrossAttention(scope, kWidth, {})(step, x, x, full({5, 3}, 1));
              }),
              HasSubstr("the mask must have"));
  EXPECT_THAT(refusal_of([](Step&, const Scope& scope, const Tensor& x) {
                return ConvTranspose1d(scope, kWidth, 2, 3)(transpose(x, {0, 2, 1}));
              }),
              HasSubstr("use conv1d"));
  EXPECT_THAT(refusal_of([](Step&, const Scope& scope, const Tensor&) {
                return ConvTranspose2d(scope, 1, 1, 3, {.output_padding = 1})(full({1, 1, 2, 2}, 0));
              }),
              HasSubstr("the output padding"));
  EXPECT_THAT(refusal_of([](Step&, const Scope& scope, const Tensor&) {
                return ConvTranspose2d(scope, 1, 1, 3, {.padding = 2})(full({1, 1, 2, 2}, 0));
              }),
              HasSubstr("a size of 0"));
}

}  // namespace
}  // namespace levin::testing
