// What users wrote against a release keeps working. commands.json is what that release's own command gave.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "cli/results.hpp"

namespace levin::testing {
namespace {

using formats::Json;
using ::testing::HasSubstr;

// Such as "/metrics/loss". All items of a list count as its first.
void collect_keys(const Json& value, const std::string& path, Words& keys) {
  if (!value.is_structured()) return;
  for (const auto& [key, member] : value.items()) {
    const std::string inner = path + "/" + (value.is_array() ? "0" : key);
    keys.push_back(inner);
    collect_keys(member, inner, keys);
  }
}

class Release : public ::testing::Test {
 protected:
  Release() {
    std::filesystem::copy(source_dir() / "tests/fixtures", folder.path(),
                          std::filesystem::copy_options::recursive);
  }

  Outcome run(const std::filesystem::path& program, const Words& arguments = {}) const {
    const Launch launch{.input = "a b c\n",
                        .environment = {{"LEVIN_ACCELERATOR", "cpu"}},
                        .folder = folder.path(),
                        .program = binary_dir() / program};
    return Process(arguments, launch).wait();
  }

  TempDir folder;
};

class EachRelease : public Release, public ::testing::WithParamInterface<const char*> {
 protected:
  Json commands = formats::read_json(source_dir() / "tests/released" / GetParam() / "commands.json");
};

INSTANTIATE_TEST_SUITE_P(Releases, EachRelease, ::testing::Values("0.1", "0.2"));

TEST_F(Release, ProgramsThatUseEachHeaderStillRun) {
  for (const std::string name : {"engine_headers", "bert_headers"}) {
    const Outcome outcome = run("tests/released/0.1/released_" + name);
    EXPECT_EQ(outcome.out, "unchanged\n") << outcome;
  }
  EXPECT_EQ(run("tests/released/0.1/released_fit_a_line").out, "y = 3x + 1\n");
}

TEST_F(Release, TheImageExampleStillTellsBarsApart) {
  std::string images(16, '\0');
  std::string labels(8, '\0');
  for (int i = 0; i < 380; ++i) {
    images += std::string(28 * 28, '\0').replace(i % 4 * 7 * 28, 28, 28, '\xff');
    labels += static_cast<char>(i % 4);
  }
  for (const std::string part : {"train", "t10k"}) {
    folder.write(part + "-images-idx3-ubyte", images);
    folder.write(part + "-labels-idx1-ubyte", labels);
  }
  EXPECT_EQ(run("tests/released/0.2/released_images", {"."}).out, "accuracy 1\n");
}

TEST_P(EachRelease, EachFlagIsStillKnown) {
  ASSERT_GE(commands.at("flags").size(), 12);
  for (const auto& [command, flags] : commands.at("flags").items()) {
    Words arguments{command};
    for (const std::string& flag : formats::split_plainly(flags.get<std::string>(), ' '))
      arguments.push_back(flag + "=1");
    // The first unknown flag is the one that is named.
    EXPECT_THAT(refusal_in(run("levin", arguments + Words{"--the-end"})),
                HasSubstr("unknown flag --the-end"));
  }
}

TEST_P(EachRelease, EachCallStillGivesItsJsonKeys) {
  ASSERT_GE(commands.at("calls").size(), 12);
  for (const auto& [call, released] : commands.at("calls").items()) {
    const Outcome outcome = run("levin", formats::split_plainly(call, ' '));
    ASSERT_EQ(outcome.status, 0) << call << outcome;
    Words keys;
    collect_keys(Json::parse(outcome.out.substr(0, outcome.out.find('\n'))), "", keys);
    EXPECT_THAT(keys, ::testing::IsSupersetOf(formats::split_plainly(released.get<std::string>(), ' ')))
        << call;
  }
}

}  // namespace
}  // namespace levin::testing
