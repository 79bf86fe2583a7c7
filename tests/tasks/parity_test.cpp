// Levin against what transformers computed. tests/peers runs these again on a larger, fresh reference.

#include <gtest/gtest.h>

#include <cmath>

#include "core/environment.hpp"
#include "formats/safetensors.hpp"
#include "levin/tasks/fill_mask.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "support/bert_samples.hpp"

namespace levin::tasks {
namespace {

constexpr double kTolerance = 1e-4;

double norm(const Array& array) {
  double sum = 0;
  for (const double value : array.values<float>()) sum += value * value;
  return std::sqrt(sum);
}

// Leaves each gradient in the place of its weight.
struct KeepGradient {
  double learning_rate = 1;

  static std::vector<std::string> state() { return {}; }
  static void update(Update& update) { update.weight = update.gradient; }
  static std::string describe() { return "keep the gradient"; }
};

class Parity : public ::testing::Test {
 protected:
  Parity() { report_ = saved_.load_into(parameters_); }

  std::vector<Example> batch() const {
    const Shape& shape = reference_.at("input_ids").shape();
    std::vector<Example> examples(shape[0]);
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      std::vector<std::int32_t> ids;
      std::vector<std::int32_t> types;
      std::vector<std::int32_t> labels;
      for (std::int32_t position = 0; position < shape[1]; ++position) {
        const auto at = [&](const char* name) {
          return reference_.at(name).values<std::int32_t>()[row * shape[1] + position];
        };
        if (at("attention_mask") == 0) break;
        ids.push_back(at("input_ids"));
        types.push_back(at("token_type_ids"));
        if (at("labels") < 0) continue;
        labels.push_back(at("labels"));
        examples[row].target_positions.push_back(position);
      }
      examples[row].tokens = {{"input_ids", ids}, {"token_type_ids", types}};
      examples[row].targets = {{"labels", labels}};
      examples[row].values = {
          {"next_sentence_label", reference_.at("next_sentence_label").values<std::int32_t>()[row]}};
    }
    return examples;
  }

  void expect_reference_gradients(const UpdateOptions& options) {
    TrainingStep step(model_, KeepGradient(), run_, options);
    step(batch());
    double squares = 0;
    for (const std::string& name : parameters_.names())
      squares += std::pow(norm(reference_.at("gradient/" + name)), 2);
    for (const std::string& name : parameters_.names()) {
      const Array& expected = reference_.at("gradient/" + name);
      Array difference = parameters_.get(name);
      const std::span<float> values = difference.mutable_values<float>();
      const std::span<const float> due = expected.values<float>();
      for (std::size_t index = 0; index < values.size(); ++index) values[index] -= due[index];
      // The second term is for the key bias, whose true gradient is zero.
      EXPECT_LE(norm(difference), kTolerance * norm(expected) + 1e-7 * std::sqrt(squares)) << name;
    }
  }

  const std::filesystem::path folder_ =
      environment_variable("LEVIN_BERT_REFERENCE").value_or(testing::bert_fixture());
  const NamedArrays reference_ = formats::read_safetensors(folder_ / "reference.safetensors").tensors;
  const models::SavedModel saved_ = models::SavedModel::load(folder_);
  const RunOptions run_{.precision = precision_named("32")};
  Parameters parameters_;
  const PretrainingModel model_{parameters_.root(), saved_.config};
  LoadReport report_;
};

TEST_F(Parity, ParametersHaveTheSameNames) {
  EXPECT_TRUE(report_.unused.empty());
  EXPECT_TRUE(report_.newly_made.empty());
}

TEST_F(Parity, Logits) {
  const std::vector<Prediction> predictions = Predictor(model_, run_)(batch());
  for (const auto& [output, name] : {std::pair(0, "word_logits"), std::pair(1, "next_sentence_logits")}) {
    const std::span<const float> expected = reference_.at(name).values<float>();
    std::size_t index = 0;
    for (const Prediction& prediction : predictions) {
      ASSERT_LE(index + prediction[output].size(), expected.size());
      for (const float logit : prediction[output].values<float>())
        ASSERT_NEAR(logit, expected[index++], kTolerance) << name;
    }
    EXPECT_EQ(index, expected.size());
  }
}

TEST_F(Parity, EveryGradient) { expect_reference_gradients({}); }

// The parts have different numbers of masked words, so this fails unless each term is divided just once.
TEST_F(Parity, EveryGradientOfABatchInParts) { expect_reference_gradients({.accumulate = 3}); }

TEST_F(Parity, TenAdamWSteps) {
  TrainingStep step(model_, AdamW{.learning_rate = 1e-3, .epsilon = 1e-6}, run_, {.clip_norm = 1});
  ASSERT_EQ(reference_.at("losses").size(), 10);
  for (const float expected : reference_.at("losses").values<float>()) {
    step(batch());
    EXPECT_NEAR(step.metrics().at("loss"), expected, kTolerance);
  }
}

TEST_F(Parity, FillMask) {
  const auto masks = MaskFiller(saved_, {.run = run_})("a [MASK] cab [MASK]");
  std::int64_t index = 0;
  for (const std::vector<Guess>& guesses : masks) {
    for (const Guess& guess : guesses) {
      EXPECT_EQ(guess.id, reference_.at("fill_mask_ids").at(index));
      EXPECT_NEAR(guess.score / reference_.at("fill_mask_scores").at(index++), 1, kTolerance);
    }
  }
  EXPECT_EQ(index, 10);
}

}  // namespace
}  // namespace levin::tasks
