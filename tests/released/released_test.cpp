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

class EachRelease : public ::testing::TestWithParam<const char*> {
 protected:
  EachRelease() {
    std::filesystem::copy(source_dir() / "tests/fixtures", folder.path(),
                          std::filesystem::copy_options::recursive);
  }

  Outcome levin(const Words& arguments) const {
    return run_levin(
        arguments,
        {.input = "a b c\n", .environment = {{"LEVIN_ACCELERATOR", "cpu"}}, .folder = folder.path()});
  }

  TempDir folder;
  Json commands = formats::read_json(source_dir() / "tests/released" / GetParam() / "commands.json");
};

INSTANTIATE_TEST_SUITE_P(Releases, EachRelease, ::testing::Values("0.2"));

TEST_P(EachRelease, EachFlagIsStillKnown) {
  ASSERT_GE(commands.at("flags").size(), 12);
  for (const auto& [command, flags] : commands.at("flags").items()) {
    Words arguments{command};
    for (const std::string& flag : formats::split_plainly(flags.get<std::string>(), ' '))
      arguments.push_back(flag + "=1");
    // The first unknown flag is the one that is named.
    EXPECT_THAT(refusal_in(levin(arguments + Words{"--the-end"})), HasSubstr("unknown flag --the-end"));
  }
}

TEST_P(EachRelease, EachCallStillGivesItsJsonKeys) {
  ASSERT_GE(commands.at("calls").size(), 12);
  for (const auto& [call, released] : commands.at("calls").items()) {
    const Outcome outcome = levin(formats::split_plainly(call, ' '));
    ASSERT_EQ(outcome.status, 0) << call << outcome;
    Words keys;
    collect_keys(Json::parse(outcome.out.substr(0, outcome.out.find('\n'))), "", keys);
    EXPECT_THAT(keys, ::testing::IsSupersetOf(formats::split_plainly(released.get<std::string>(), ' ')))
        << call;
  }
}

}  // namespace
}  // namespace levin::testing
