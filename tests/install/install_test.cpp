#include <gmock/gmock.h>

#include <sstream>

#include "core/files.hpp"
#include "support/process.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::string output_of(const fs::path& program, const std::vector<std::string>& arguments) {
  const Outcome outcome = Process(arguments, {.program = program}).wait();
  EXPECT_EQ(outcome.status, 0) << outcome;
  return outcome.out;
}

// Installed in one place and used in another, so that no absolute path can be at work.
class Installed : public ::testing::Test {
 protected:
  Installed() {
    output_of(LEVIN_CMAKE, {"--install", binary_dir(), "--prefix", folder / "first"});
    fs::rename(folder / "first", prefix);
  }

  TempDir folder;
  fs::path prefix = folder / "moved here";
};

TEST_F(Installed, AProjectFindsTheLibraryAndTrains) {
  output_of(LEVIN_CMAKE,
            {"-S", source_dir() / "examples/project", "-B", folder / "build",
             "-DCMAKE_PREFIX_PATH=" + prefix.string(), std::string("-DCMAKE_CXX_COMPILER=") + LEVIN_CXX});
  output_of(LEVIN_CMAKE, {"--build", folder / "build"});
  EXPECT_EQ(output_of(folder / "build/fit_a_line", {}), "y = 3x + 1\n");
}

TEST_F(Installed, TheCommandTrainsWithTwoWorkers) {
  const fs::path store = source_dir() / "tests/fixtures/text/store-v1";
  EXPECT_THAT(output_of(prefix / "bin/levin", {"pretrain", "--input", store, "--steps=2", "--batch-size=2",
                                               "--workers=2", "--json", "--output", folder / "run"}),
              HasSubstr(R"("workers": 2)"));
}

TEST_F(Installed, BashCompletesCommandsFlagsAndChoices) {
  const auto completions = [&](std::vector<std::string> words) {
    const char* script =
        R"(. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _levin "$1"; echo "${COMPREPLY[@]}")";
    words.insert(words.begin(),
                 {"-c", script, prefix / "share/bash-completion/completions/levin", prefix / "bin/levin"});
    return output_of("/bin/bash", words);
  };
  EXPECT_EQ(completions({"pre"}), "predict pretrain prepare\n");
  EXPECT_EQ(completions({"pretrain", "--steps", "3", "--model-s"}), "--model-size\n");
  EXPECT_EQ(completions({"embed", "--pooling", ""}), "mean cls\n");
  EXPECT_EQ(completions({"pretrain", "--input", "co"}), "\n");
  EXPECT_EQ(completions({"unknown", "--"}), "\n");
}

TEST(SharedLibrary, ExportsOnlyWhatThePublicHeadersName) {
  std::string headers;
  for (const auto& entry : fs::recursive_directory_iterator(source_dir() / "include")) {
    if (entry.is_regular_file()) headers += read_file(entry.path());
  }
  std::istringstream symbols(output_of(LEVIN_NM, {"--dynamic", "--defined-only", "--demangle",
                                                  "--just-symbols", binary_dir() / "lib/liblevin.so"}));
  int count = 0;
  for (std::string symbol; std::getline(symbols, symbol); ++count) {
    const std::string name = symbol.substr(0, symbol.find_first_of("([<"));
    EXPECT_THAT(name, ::testing::ContainsRegex("^([a-z ]+ for )?levin::"));
    EXPECT_THAT(name, ::testing::Not(::testing::ContainsRegex("::(graph|nn|train|workers|State|Data)::")));
    EXPECT_NE(headers.find(name.substr(name.rfind(':') + 1)), std::string::npos) << symbol;
  }
  EXPECT_GT(count, 100);
}

}  // namespace
}  // namespace levin::testing
