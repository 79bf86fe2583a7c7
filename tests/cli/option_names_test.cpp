#include "cli/option_names.hpp"

#include <gmock/gmock.h>

#include <regex>

#include "cli/command.hpp"
#include "cli/results.hpp"
#include "levin/tasks/finetuning.hpp"
#include "support/errors.hpp"

namespace levin::testing {
namespace {

using cli::with_flags;
using ::testing::HasSubstr;

// A flag's name is known once a command has declared it.
class OptionNames : public ::testing::Test {
 protected:
  OptionNames() {
    for (const cli::Command& command : cli::commands()) {
      cli::Flags flags(command, {"--help"});
      EXPECT_THROW(command.run(flags), cli::HelpRequest);
    }
  }
};

TEST_F(OptionNames, BecomeFlagsAndOtherTextStays) {
  EXPECT_EQ(with_flags("use `update.accumulate = 4`, or `header = false`"),
            "use --accumulate 4, or --no-header");
  EXPECT_EQ(with_flags("the label \"it`s\" needs `skip_bad_rows`"),
            "the label \"it`s\" needs --skip-bad-rows");
  EXPECT_EQ(with_flags("`jq -c` does; `a = b` and `"), "`jq -c` does; `a = b` and `");
}

TEST_F(OptionNames, ACallerAndAUserEachReadTheirOwn) {
  const auto call = [] {
    tasks::finetune({.train = "a.csv", .validation = "b.csv", .validation_fraction = 0.1});
  };
  EXPECT_EQ(error_from<InputError>(call), "give `validation` or `validation_fraction`, not both");
  const TempDir folder;
  EXPECT_THAT(refusal_in(run_levin({"finetune", "--train=a.csv", "--validation=b.csv",
                                    "--validation-fraction=0.1", "--output", folder / "run"})),
              HasSubstr("give --validation or --validation-fraction, not both"));
}

// The strings of the library's source, but for its comments.
Words library_strings() {
  const std::regex literal(R"x(//.*|'\\?.'|"((?:[^"\\\n]|\\.)*)")x");
  Words strings;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source_dir() / "src")) {
    const std::string folder = *entry.path().lexically_relative(source_dir() / "src").begin();
    if (!entry.is_regular_file() || folder == "cli" || folder == "python" ||
        entry.path().filename() == "options.cpp" || entry.path().parent_path().filename() == "page")
      continue;
    for (const std::string& line : formats::split_plainly(read_file(entry.path()), '\n')) {
      if (line.find('`') == std::string::npos && line.find("--") == std::string::npos) continue;
      for (std::sregex_iterator match(line.begin(), line.end(), literal), end; match != end; ++match)
        strings.push_back((*match)[1]);
    }
  }
  return strings;
}

TEST_F(OptionNames, TheLibraryNamesNoFlagAndEachOfItsOptionsHasOne) {
  // Those of other programs, those of the server, which only the command starts, and those that the command
  // cannot set wrongly.
  const std::regex allowed(
      "--privileged|--gpus all|--mpi=pmix|--upgrade|--allow-(host|origin)|`(merge|values|recipe|trainer)`");
  const std::regex stored_key("(second )?--[a-z-]+|[a-z -]+ \\(--[a-z-]+\\)");
  const Words strings = library_strings();
  ASSERT_GT(strings.size(), 100);
  for (const std::string& whole : strings) {
    const std::string text = std::regex_replace(whole, allowed, "");
    EXPECT_FALSE(std::regex_search(with_flags(text), std::regex("`[\\w.:]+( = [^`]+)?`"))) << whole;
    EXPECT_TRUE(std::regex_match(text, stored_key) || !std::regex_search(text, std::regex("--[a-z]")))
        << whole;
  }
}

}  // namespace
}  // namespace levin::testing
