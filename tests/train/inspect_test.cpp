#include "levin/inspect.hpp"

#include <cmath>

#include "train/step_support.hpp"
#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

std::string line(int number) { return fmt::format("inspect_test.cpp:{}", number); }

struct Probed {
  Scope scope;
  std::function<Tensor(const Tensor&)> middle;
  Linear hidden{scope / "block" / "hidden", 2, 3};
  Linear head{scope / "head", 3, 2};

  Loss loss(Step& /*step*/, const Batch& batch) const {
    return mean(cross_entropy(head(watch("middle", middle(hidden(batch["point"])))), batch["label"]));
  }
};

std::vector<Example> points(int count = 4) {
  std::vector<Example> all(count);
  for (int i = 0; i < count; ++i) all[i] = Points(count).get(i, {});
  return all;
}

Inspection inspect_with(const std::function<Tensor(const Tensor&)>& middle,
                        const std::vector<Example>& batch = points()) {
  const Parameters parameters;
  return inspect_model(Probed{parameters.root(), middle}, batch);
}

TEST(Errors, NameTheParameterAndTheLineOfTheCall) {
  const Parameters parameters;
  const Linear wide(parameters.root() / "blocks" / 3 / "up", 8, 4);
  const auto error_in = [](const std::function<Tensor(const Tensor&)>& middle) {
    return error_from<InputError>([&] { inspect_with(middle); });
  };
  const int first = __LINE__ + 1;
  const auto by_layer = [&](const Tensor& x) { return wide(x); };
  const auto by_function = [&](const Tensor& x) { return linear(x, wide.weight); };
  const auto by_operator = [](const Tensor& x) { return tanh(x) + full({5}, 1); };
  const auto by_axis = [](const Tensor& x) { return concatenate({x, full({5, 2}, 1)}, 1); };
  EXPECT_THAT(error_in(by_layer),
              AllOf(HasSubstr("linear cannot take f32[4, 3] and f32[4, 8]"),
                    HasSubstr("(with blocks.3.up.weight, at "), EndsWith(line(first) + ")")));
  EXPECT_THAT(error_in(by_function), EndsWith(line(first + 1) + ")"));
  EXPECT_THAT(error_in(by_operator),
              AllOf(HasSubstr("(after block.hidden.bias, at "), EndsWith(line(first + 2) + ")")));
  EXPECT_THAT(error_in(by_axis), EndsWith(line(first + 3) + ")"));
}

TEST(Inspection, GivesEachLayersResultAndWhatIsWatchedWithTheirGradients) {
  Parameters parameters;
  const Probed model{parameters.root(), [](const Tensor& x) { return x * 2.0; }};
  const Inspection found = inspect_model(model, points());
  EXPECT_EQ(found.first_non_finite, "");
  ASSERT_EQ(found.values.at("block.hidden").shape(), (Shape{4, 3}));
  EXPECT_EQ(found.values.at("middle").at(5), 2 * found.values.at("block.hidden").at(5));
  EXPECT_EQ(found.gradients.at("block.hidden").at(5), 2 * found.gradients.at("middle").at(5));

  const double before = parameters.get("head.weight").at(1);
  TrainingStep step(model, SGD{.learning_rate = 1}, on_cpu());
  step(points());
  EXPECT_NEAR(found.values.at("loss").item(), step.metrics().at("loss"), 1e-6);
  EXPECT_NEAR(found.gradients.at("head.weight").at(1), before - parameters.get("head.weight").at(1), 1e-6);
}

TEST(Inspection, FindsTheFirstOperationThatWasNotFinite) {
  const int first = __LINE__ + 1;
  const auto logarithm = [](const Tensor& x) { return tanh(log(x - 9.0)) * 2.0; };
  EXPECT_THAT(inspect_with(logarithm).first_non_finite,
              AllOf(HasSubstr("log gave NaN, after block.hidden.bias, near "), EndsWith(line(first))));
  const auto root_of_zero = [](const Tensor& x) { return sqrt(x * 0.0); };
  EXPECT_THAT(inspect_with(root_of_zero).first_non_finite,
              HasSubstr("the gradient of sqrt gave an infinity"));
  const auto overflow = [](const Tensor& x) { return exp(x + 200.0); };
  EXPECT_THAT(inspect_with(overflow).first_non_finite, HasSubstr("exp gave an infinity"));
  const auto masked = [](const Tensor& x) { return softmax(where(arange(3) > 0, x, -INFINITY)); };
  EXPECT_EQ(inspect_with(masked).first_non_finite, "");

  std::vector<Example> batch = points();
  batch[2].values["point"] = std::vector{1.0F, NAN};
  EXPECT_EQ(inspect_with(relu, batch).first_non_finite, "the field \"point\" holds NaN");
}

TEST(Inspection, ARunNamesThatOperationAndDoesNotBlameTheRate) {
  const Parameters parameters;
  const Probed model{parameters.root(), [](const Tensor& x) { return log(x - 9.0); }};
  EXPECT_THAT(error_from([&] { Trainer(PointJob().options).fit(model, SGD{}, Points(8)); }),
              AllOf(HasSubstr("at step 1"), HasSubstr("log gave NaN"), HasSubstr("inspect_test.cpp:"),
                    Not(HasSubstr("lower learning rate"))));
}

TEST(Summary, ListsTheLayersInTheOrderOfTheirUse) {
  const Parameters parameters;
  EXPECT_EQ(summarize_model(Probed{parameters.root(), relu}, points()[0]),
            "layer         kind    result  weights\n"
            "block.hidden  Linear  [1, 3]        9\n"
            "middle                [1, 3]\n"
            "head          Linear  [1, 2]        8\n"
            "total                              17\n");
}

}  // namespace
}  // namespace levin::testing
