// Recomputation, freezing, low-rank updates, and f16 with its loss scale.

#include <cmath>

#include "levin/plan.hpp"
#include "train/step_support.hpp"
#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// With a connection from its first layer to its last.
struct Deep {
  Encoder encoder;
  int layers = 12;

  Tensor forward(Step& step, const Batch& batch) const {
    const Tensor first = encoder.words(batch["ids"]);
    Tensor x = first;
    for (int index = 0; index < layers; ++index) {
      const Scope scope = encoder.scope / "layers" / index;
      x = x + SelfAttention(scope / "attend", Encoder::kWidth, {.heads = 2, .dropout = 0.1})(step, x);
      const Tensor inner = gelu(Linear(scope / "inner", Encoder::kWidth, 64)(x));
      x = LayerNorm(scope / "norm", Encoder::kWidth)(
          x + dropout(step, scope, Linear(scope / "outer", 64, Encoder::kWidth)(inner), 0.1));
    }
    return encoder.sentence_head(batch.mean_over_tokens(x + first));
  }

  Loss loss(Step& step, const Batch& batch) const {
    return mean(cross_entropy(forward(step, batch), batch["label"]));
  }
};

NamedArrays trained(const UpdateOptions& update, std::string_view precision = "32", int steps = 2) {
  Parameters parameters;
  TrainingStep step(Deep{{parameters.root()}, 4}, AdamW{.learning_rate = 1e-2}, on_cpu(precision), update);
  for (int done = 0; done < steps; ++done) step(sentences(done, 6));
  step.close();
  return parameters.get_all();
}

Plan planned(const UpdateOptions& update, std::int64_t batch = 64) {
  const Parameters parameters;
  return plan_training(Deep{{parameters.root()}}, AdamW{}, sentence(1, 100, 1), batch,
                       {.run = on_cpu(), .update = update});
}

std::set<std::string> changed(const NamedArrays& after, const NamedArrays& before) {
  std::set<std::string> names;
  for (const auto& [name, values] : after) {
    if (values != before.at(name)) names.insert(name);
  }
  return names;
}

TEST(Recompute, GivesTheSameBytesInAFractionOfTheMemory) {
  for (const std::string_view precision : {"32", "bf16-mixed"}) {
    for (const int parts : {1, 2})
      EXPECT_EQ(trained({.accumulate = parts, .recompute = true}, precision),
                trained({.accumulate = parts}, precision));
  }
  const Plan kept = planned({});
  const Plan recomputed = planned({.recompute = true});
  EXPECT_LT(recomputed.memory.temporary, kept.memory.temporary / 3);
  EXPECT_GT(recomputed.operations, kept.operations);
  EXPECT_LT(recomputed.operations, kept.operations * 4 / 3);
}

TEST(Freezing, LeavesWeightsAsTheyWereAndSpendsNothingOnThem) {
  const UpdateOptions update{.freeze = {"words", "layers.[0-8]"}};
  const NamedArrays first = trained({.groups = {{"*", 0}}}, "32", 1);
  EXPECT_THAT(changed(trained(update, "bf16-true"), first),
              ElementsAre("sentence_head.bias", "sentence_head.weight"));
  const Plan whole = planned({});
  const Plan part = planned(update);
  EXPECT_EQ(part.parameters, whole.parameters);
  EXPECT_EQ(part.memory.optimizer, 8 * part.trained_parameters + 4);
  EXPECT_LT(part.operations, whole.operations * 0.55);
  EXPECT_THAT(error_from<InputError>([] { trained({.freeze = {"embeddings"}}); }),
              HasSubstr("matches `update.freeze` \"embeddings\": their paths are such as layers.0."));
}

TEST(Lora, TrainsTheHeadAndALowRankChangeOfEachHiddenMatrix) {
  Parameters parameters;
  const Deep model{{parameters.root()}, 1};
  TrainingStep step(model, AdamW{.learning_rate = 1e-2}, on_cpu(), {.lora_rank = 1});
  step.evaluate(sentences(1, 6));
  const NamedArrays before = parameters.get_all();
  for (int done = 0; done < 5; ++done) step(sentences(1, 6));
  const double with_adapters = step.evaluate(sentences(1, 6)).at("loss");
  step.close();

  const NamedArrays after = parameters.get_all();
  EXPECT_THAT(changed(after, before),
              ElementsAre("layers.0.attend.key.weight", "layers.0.attend.query.weight",
                          "layers.0.attend.value.weight", "layers.0.inner.weight", "layers.0.outer.weight",
                          "sentence_head.bias", "sentence_head.weight"));
  const auto change = [&](int row, int column) {
    const std::int64_t index = row * Encoder::kWidth + column;
    return after.at("layers.0.inner.weight").at(index) - before.at("layers.0.inner.weight").at(index);
  };
  EXPECT_NEAR(change(0, 0) * change(3, 5), change(0, 5) * change(3, 0), 1e-8);  // Its rank is 1.
  EXPECT_NEAR(TrainingStep(model, SGD{}, on_cpu()).evaluate(sentences(1, 6)).at("loss"), with_adapters, 1e-5);

  const Plan plan = planned({.lora_rank = 2});
  EXPECT_EQ(plan.trained_parameters, 12 * 2 * (3 * 32 + 2 * 80) + 34);
  EXPECT_EQ(plan.memory.optimizer, 8 * plan.trained_parameters + 4);
}

TEST(Lora, AdaptsAMatrixThatIsUsedInPartsOrTransposed) {
  struct Joined {
    Scope scope;
    Tensor both = scope.parameter("both", {6, 2}, Init::uniform(1));
    Tensor turned = scope.parameter("turned", {3, 3}, Init::uniform(1));
    Linear head{scope / "head", 3, 2};

    Loss loss(Step& /*step*/, const Batch& batch) const {
      const Tensor gated =
          linear(batch["point"], slice(both, 0, 0, 3)) * linear(batch["point"], slice(both, 0, 3, 6));
      return mean(cross_entropy(head(matmul(gated, turned)), batch["label"]));
    }
  };
  Parameters parameters;
  const Joined model{parameters.root()};
  const NamedArrays before = parameters.get_all();
  TrainerOptions options = PointJob().options;
  options.update.lora_rank = 1;
  const Result result = Trainer(options).fit(model, AdamW{.learning_rate = 0.05}, Points(10), Points(7));
  EXPECT_THAT(changed(parameters.get_all(), before),
              ElementsAre("both", "head.bias", "head.weight", "turned"));
  EXPECT_NEAR(Trainer(options).validate(model, Points(7)).metrics.at("loss"), result.metrics.at("val_loss"),
              1e-6);
}

// The field "gain" multiplies the gradient, and leaves the loss as it is.
struct Amplified {
  PointClassifier inner;

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor losses = cross_entropy(inner.forward(step, batch), batch["label"]);
    return mean(stop_gradient(losses) + batch["gain"] * (losses - stop_gradient(losses)));
  }
};

std::vector<Example> amplified(float gain) {
  std::vector<Example> batch(8);
  for (int i = 0; i < 8; ++i) {
    batch[i] = Points(8).get(i, {});
    batch[i].values["gain"] = gain;
  }
  return batch;
}

TEST(LossScale, AnOverflowSkipsTheUpdateAndLowersTheScaleForThatRunAlone) {
  const auto in_32_bits = [] {
    Parameters parameters;
    TrainingStep step(Amplified{{parameters.root()}}, AdamW{}, on_cpu());
    for (int done = 0; done < 3; ++done) step(amplified(1));
    EXPECT_FALSE(step.metrics().contains("loss_scale"));
    return parameters.get_all();
  };
  const NamedArrays fresh = in_32_bits();
  for (const int parts : {1, 2}) {
    Parameters parameters;
    TrainingStep step(Amplified{{parameters.root()}}, AdamW{}, on_cpu("16-mixed"), {.accumulate = parts});
    step(amplified(1));
    EXPECT_EQ(step.metrics().at("loss_scale"), 65536);
    const NamedArrays before = parameters.get_all();
    step(amplified(1000));
    EXPECT_FALSE(std::isfinite(step.metrics().at("gradient_norm")));
    EXPECT_EQ(parameters.get_all(), before);
    step(amplified(1));
    EXPECT_EQ(step.metrics().at("loss_scale"), 32768);
    EXPECT_NE(parameters.get_all(), before);
    EXPECT_FALSE(step.first_skipped_step());
  }
  EXPECT_EQ(in_32_bits(), fresh);
}

TEST(LossScale, KeepsSmallGradientsRisesAgainAndGivesUpAtOne) {
  const auto norm_in = [](std::string_view precision) {
    const Parameters parameters;
    TrainingStep step(Amplified{{parameters.root()}}, SGD{}, on_cpu(precision));
    step(amplified(1e-7F));
    return step.metrics().at("gradient_norm");
  };
  EXPECT_NEAR(norm_in("16-mixed") / norm_in("32"), 1, 2e-3);

  const Parameters parameters;
  TrainingStep step(Amplified{{parameters.root()}}, SGD{}, on_cpu("16-mixed"));
  const std::vector<Example> small = amplified(1e-3F);
  for (int done = 0; done < 2001; ++done) step(small);
  EXPECT_EQ(step.metrics().at("loss_scale"), 131072);
  for (int done = 0; done < 20; ++done) step(amplified(1e12F));
  EXPECT_EQ(step.metrics().at("loss_scale"), 1);
  EXPECT_EQ(step.first_skipped_step(), 2001 + 17 + 1);
}

TEST(LossScale, SurvivesAResume) {
  const TempDir dir;
  const auto fit = [&](const std::string& folder, const std::vector<std::shared_ptr<Callback>>& callbacks) {
    Parameters parameters;
    TrainerOptions options = PointJob(dir / folder).options;
    options.max_epochs = 6;
    options.precision = precision_named("16-mixed");
    options.callbacks = callbacks;
    Trainer(options).fit(Amplified{{parameters.root()}}, AdamW{}, ExampleList(amplified(50)));
    return parameters.get_all();
  };
  fit("broken", {interrupt_at(2)});
  EXPECT_EQ(fit("broken", {}), fit("unbroken", {}));
  EXPECT_EQ(logged_rows(dir / "broken"), logged_rows(dir / "unbroken"));
  EXPECT_LT(std::stod(logged_rows(dir / "broken").back().at("loss_scale")), 20000);
}

}  // namespace
}  // namespace levin::testing
