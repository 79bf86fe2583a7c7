#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "formats/safetensors.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::ElementsAre;

/// Made by tests/fixtures/make_muon_reference.py.
const NamedArrays& reference() {
  static const auto kFile = formats::read_safetensors(source_dir() / "tests/fixtures/muon.safetensors");
  return kFile.tensors;
}

std::vector<Example> batch_at(std::size_t step) {
  constexpr std::size_t kBatch = 32;
  std::vector<Example> batch;
  for (std::size_t i = kBatch * step; i < kBatch * (step + 1); ++i) {
    const auto y = reference().at("y").values<float>().subspan(3 * i, 3);
    batch.push_back({.values = {{"id", reference().at("ids").values<std::int32_t>()[i]},
                                {"y", std::vector(y.begin(), y.end())}}});
  }
  return batch;
}

struct Network {
  Network() { parameters.set_all(reference()); }

  Loss loss(Step& /*step*/, const Batch& batch) const {
    return mean(square(head(tanh(wide(tanh(tall(table(batch["id"])))))) - batch["y"]));
  }

  Parameters parameters;
  Embedding table{parameters.root() / "table", 20, 6};
  Linear tall{parameters.root() / "tall", 6, 9};
  Linear wide{parameters.root() / "wide", 9, 5, {.bias = false}};
  Linear head{parameters.root() / "head", 5, 3, {.bias = false}};
};

NamedArrays after_ten_steps(bool nesterov, const char* precision) {
  const Network model;
  TrainingStep train(model,
                     Muon{.learning_rate = 0.05, .momentum = 0.9, .nesterov = nesterov, .weight_decay = 0.1},
                     on_cpu(precision));
  for (std::size_t step = 0; step < 10; ++step) train(batch_at(step));
  return model.parameters.get_all();
}

double distance(const Array& a, const Array& b) {
  double sum = 0;
  for (std::int64_t i = 0; i < a.size(); ++i) sum += std::pow(a.at(i) - b.at(i), 2);
  return std::sqrt(sum);
}

TEST(Muon, MatchesPyTorchWithoutItsRounding) {
  for (const auto& [name, values] : after_ten_steps(true, "32"))
    EXPECT_LT(largest_difference(values, reference().at("exact/" + name)), 2e-5) << name;
  for (const auto& [name, values] : after_ten_steps(false, "32"))
    EXPECT_LT(largest_difference(values, reference().at("plain/" + name)), 2e-5) << name;
}

// That rounding alone moves PyTorch's result by 2% of the way that the weights have come.
TEST(Muon, MatchesPyTorchAsItIs) {
  for (const char* precision : {"32", "bf16-mixed"}) {
    for (const auto& [name, values] : after_ten_steps(true, precision)) {
      const Array& expected = reference().at("stock/" + name);
      EXPECT_LT(distance(values, expected), 0.05 * distance(reference().at(name), expected))
          << precision << name;
    }
  }
}

struct HiddenNames {
  double learning_rate = 1;
  std::set<std::string>* names;

  static std::vector<std::string> state() { return {}; }
  static std::string describe() { return "HiddenNames"; }
  void update(const Update& update) const {
    if (update.is_hidden) names->insert(update.name);
  }
};

TEST(Muon, TakesNeitherTablesNorLastLayersNorVectors) {
  for (const int accumulate : {1, 2}) {
    Parameters parameters;
    const Encoder model{parameters.root()};
    parameters.freeze("word_head");
    std::set<std::string> names;
    TrainingStep(model, HiddenNames{.names = &names}, on_cpu(), {.accumulate = accumulate})(sentences(1, 4));
    EXPECT_THAT(names, ElementsAre("attend.key.weight", "attend.query.weight", "attend.value.weight",
                                   "inner.weight", "outer.weight"));
  }
}

TEST(Muon, KeepsOneTensorForAHiddenMatrixAndTwoForTheRest) {
  const Optimizer muon = Muon();
  EXPECT_THAT(muon.state_for({.is_hidden = true}), ElementsAre("momentum"));
  EXPECT_EQ(muon.state_for({}), AdamW().state());
  EXPECT_THAT(
      error_from<InputError>([] { TrainingStep(Network(), Muon{.momentum = 1}, on_cpu())(batch_at(0)); }),
      ::testing::HasSubstr("momentum is 1"));
}

TEST(Muon, LeavesAMatrixWithoutAGradientFinite) {
  Network model;
  model.parameters.set("head.weight", Array(DType::f32, {3, 5}));
  TrainingStep train(model, Muon{.weight_decay = 0}, on_cpu());
  train(batch_at(0));
  EXPECT_EQ(model.parameters.get("wide.weight"), reference().at("wide.weight"));
}

}  // namespace
}  // namespace levin::testing
