#include <gmock/gmock.h>

#include "support/process.hpp"

namespace levin::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// The parameter starts a path in the build: of today's examples, or of those of a release.
struct Examples : ::testing::TestWithParam<const char*> {
  void SetUp() override {
    const std::filesystem::path start = binary_dir() / GetParam();
    if (!std::filesystem::exists(start.parent_path()))
      GTEST_SKIP() << "a release's examples come from git, and this checkout has no history";
  }

  static Outcome run_example(const std::string& name, const std::vector<std::string>& arguments) {
    return Process(arguments, {.environment = {{"LEVIN_ACCELERATOR", "cpu"}, {"XLA_USE_BF16", std::nullopt}},
                               .program = binary_dir() / (GetParam() + name)})
        .wait();
  }
};

INSTANTIATE_TEST_SUITE_P(NowAndReleased, Examples,
                         ::testing::Values("examples/", "tests/released/0.2/released_"));

TEST_P(Examples, DigitsTellsBarsApart) {
  std::string images(16, '\0');
  std::string labels(8, '\0');
  for (int i = 0; i < 100; ++i) {
    std::string image(28 * 28, '\0');
    image.replace(i % 10 * 56, 28, 28, '\xff');
    image[600 + i] = '\x7f';
    images += image;
    labels += static_cast<char>(i % 10);
  }
  const TempDir dir;
  const Outcome outcome =
      run_example("digits", {dir.write("images", images), dir.write("labels", labels), dir / "run"});
  EXPECT_EQ(outcome.out, "accuracy 1 on 20 digits\n") << outcome;
  EXPECT_TRUE(std::filesystem::exists(dir / "run/report.html"));
  EXPECT_EQ(run_example("digits", {dir / "missing", dir / "labels"}).status, 2);
}

TEST_P(Examples, ImagesTellsBarsApart) {
  std::string images(16, '\0');
  std::string labels(8, '\0');
  for (int i = 0; i < 380; ++i) {
    images += std::string(28 * 28, '\0').replace(i % 4 * 7 * 28, 28, 28, '\xff');
    labels += static_cast<char>(i % 4);
  }
  const TempDir dir;
  for (const std::string part : {"train", "t10k"}) {
    dir.write(part + "-images-idx3-ubyte", images);
    dir.write(part + "-labels-idx1-ubyte", labels);
  }
  const Outcome outcome = run_example("images", {dir.path()});
  EXPECT_EQ(outcome.out, "accuracy 1\n") << outcome;
}

TEST_P(Examples, FitALineFindsItsSlopeAndOffset) {
  EXPECT_EQ(run_example("fit_a_line", {}).out, "y = 3x + 1\n");
}

TEST_P(Examples, LanguageModelGoesOnWithATextThatItHasLearnt) {
  std::string text;
  for (int i = 0; i < 10; ++i) text += "the cat sat on a mat. ";
  const TempDir dir;
  const Outcome outcome = run_example("language_model", {dir.write("text", text), "300"});
  EXPECT_EQ(outcome.out, text.substr(0, 112) + '\n') << outcome;
}

TEST(GanExample, DrawsNumbersWithTheMeanOfItsData) {
  const TempDir dir;
  const auto run = [&] {
    return Process({dir / "run"},
                   {.environment = {{"LEVIN_ACCELERATOR", "cpu"}}, .program = binary_dir() / "examples/gan"})
        .wait();
  };
  const Outcome outcome = run();
  ASSERT_THAT(outcome.out, StartsWith("mean ")) << outcome;
  EXPECT_NEAR(std::stod(outcome.out.substr(5)), 4, 0.15);
  EXPECT_EQ(run().out, outcome.out);
}

TEST_P(Examples, PluginHoldsItsVariableForOneRun) {
  const Outcome outcome = run_example("plugins", {});
  EXPECT_THAT(outcome.out, StartsWith("before: XLA_USE_BF16 is not set\nstep 10: XLA_USE_BF16 is 1\n"))
      << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("is 1\nafter: XLA_USE_BF16 is not set\n"));
  EXPECT_THAT(outcome.out, ContainsRegex("early_stopped in xla-bf16, with the slope (3|2\\.9)"));
}

}  // namespace
}  // namespace levin::testing
