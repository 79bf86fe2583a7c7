// What `export_onnx` takes and refuses. tests/peers/test_onnx.py runs its files.

#include <gmock/gmock.h>

#include "levin/layers.hpp"
#include "levin/onnx.hpp"
#include "levin/sampling.hpp"
#include "onnx/size.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Forward {
  std::function<Tensor(Step&, const Batch&)> function;

  Tensor forward(Step& step, const Batch& batch) const { return function(step, batch); }
};

Example example() { return {.values = {{"label", 1}}, .tokens = {{"x", std::vector{1.0F, 2.0F}}}}; }

Tensor doubled(Step& /*step*/, const Batch& batch) { return batch["x"] * 2.0; }

std::string refusal(const Forward& model, const OnnxOptions& options = {}) {
  const testing::TempDir folder;
  std::string message =
      testing::error_from<InputError>([&] { export_onnx(model, example(), folder / "m.onnx", options); });
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  return message;
}

TEST(OnnxSize, IsFoundOnlyIfItIsAPolynomial) {
  const auto fitted = [](auto function) {
    std::vector<std::int64_t> values;
    values.reserve(onnx::kTracedSizes.size());
    for (const auto [examples, length] : onnx::kTracedSizes) values.push_back(function(examples, length));
    return onnx::Size::through(values);
  };
  EXPECT_EQ(fitted([](auto examples, auto length) { return examples * length - 3; }),
            onnx::tokens().plus(-3));
  EXPECT_EQ(fitted([](auto examples, auto length) { return examples * length * length; }),
            onnx::Size::product(1, 2));
  EXPECT_EQ(fitted([](auto, auto length) { return length / 2; }), std::nullopt);
  EXPECT_EQ(fitted([](auto, auto length) { return length / 128; }), std::nullopt);
}

TEST(OnnxExport, HasOnlyTheInputsThatTheModelReads) {
  const testing::TempDir folder;
  const auto pooled = [](Step&, const Batch& batch) { return batch.mean_over_tokens(batch["x"]); };
  const OnnxModel written = export_onnx(Forward{pooled}, example(), folder / "m.onnx");
  EXPECT_THAT(written.inputs, ElementsAre("x", "attention_mask"));
  EXPECT_THAT(written.outputs, ElementsAre("output"));
  EXPECT_THAT(written.files, ElementsAre(folder / "m.onnx"));
}

TEST(OnnxExport, RefusesAModelThatChangesWithTheSize) {
  const auto scaled = [](Step&, const Batch& batch) { return batch["x"] * std::sqrt(batch["x"].dim(1)); };
  EXPECT_THAT(refusal({scaled}), AllOf(HasSubstr("change with them"), HasSubstr("export_test.cpp")));
  const auto table = [](Step&, const Batch& batch) {
    return batch["x"] + constant(std::vector<float>(batch["x"].dim(1)));
  };
  EXPECT_THAT(refusal({table}), HasSubstr("change with them"));
}

TEST(OnnxExport, RefusesRandomDrawsAndOutputsOfNoExample) {
  const Parameters parameters;
  const auto noisy = [&](Step& step, const Batch& batch) {
    return normal_like(batch["x"], step.seed(parameters.root()));
  };
  EXPECT_THAT(refusal({noisy}), HasSubstr("draws random numbers"));
  EXPECT_THAT(refusal({[](Step&, const Batch& batch) { return sum(batch["x"]); }}),
              HasSubstr("on its leading axes"));
}

TEST(OnnxExport, RefusesNamesThatDoNotFit) {
  EXPECT_THAT(refusal({doubled}, {.output_names = {"a", "b"}}), HasSubstr("has 2 names"));
  EXPECT_THAT(refusal({doubled}, {.output_names = {"x"}}), HasSubstr("would be named \"x\""));
  EXPECT_THAT(refusal({doubled}, {.output_names = {""}}), HasSubstr("cannot be named"));
}

}  // namespace
}  // namespace levin
