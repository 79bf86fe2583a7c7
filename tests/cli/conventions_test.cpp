// What all commands share: flags, config files, JSON, help and exit statuses.

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "cli/command.hpp"
#include "levin/json.hpp"
#include "support/errors.hpp"
#include "support/process.hpp"

namespace levin::cli {
namespace {

using testing::error_from;
using testing::run_levin;
using Words = std::vector<std::string>;

enum class Pooling { mean, first };

// One flag of each kind, parsed.
struct Sample {
  explicit Sample(Words arguments) : flags(kCommand, std::move(arguments)) {
    flags.add("--output", output, "where to write").required().alias("--output_file").placeholder("DIR");
    flags.add("--steps", steps, "how long").at_least(1).excludes("--epochs");
    flags.add("--epochs", epochs, "how long");
    flags.add("--lr", rates, "how fast").max_values(2);
    flags.add("--tokens", tokens, "words");
    flags.add("--cased", cased, "keep capitals").inverted_alias("--do_lower_case");
    flags.add("--max-time", time, "when to stop");
    flags.add_choice("--pooling", pooling, {{"mean", Pooling::mean}, {"cls", Pooling::first}}, "how to pool");
    flags.add("TEXT", text, "a query");
    flags.parse();
  }

  static constexpr Command kCommand{"sample", "try flags", "levin sample --output out"};
  Flags flags;
  std::filesystem::path output;
  std::int64_t steps = 1000;
  std::optional<int> epochs;
  std::vector<double> rates{0.5, 0.25};
  Words tokens;
  bool cased = false;
  Seconds time{};
  Pooling pooling = Pooling::mean;
  std::string text;
};

std::string refusal_of(Words arguments) {
  arguments.insert(arguments.begin(), "--output=out");
  return error_from<InputError>([&] { Sample{arguments}; });
}

TEST(Flags, FillTypedTargets) {
  const Sample sample({"[MASK] is [MASK]", "--output", "a", "--epochs=2", "--lr", "-1e-3", "--tokens",
                       "[PAD]", "[a,b]", "--tokens=c", "--max-time", "1h30m", "--pooling", "cls", "--output",
                       "b"});
  EXPECT_EQ(sample.text, "[MASK] is [MASK]");
  EXPECT_EQ(sample.output, "b");
  EXPECT_EQ(sample.steps, 1000);
  EXPECT_EQ(sample.epochs, 2);
  EXPECT_EQ(sample.rates, std::vector{-1e-3});
  EXPECT_EQ(sample.tokens, (Words{"[PAD]", "[a,b]", "c"}));
  EXPECT_EQ(sample.time.count(), 5400);
  EXPECT_EQ(sample.pooling, Pooling::first);
  EXPECT_TRUE(sample.flags.given("--epochs"));
  EXPECT_FALSE(sample.flags.given("--steps"));
  EXPECT_EQ(Sample({"--output=a", "--", "--help"}).text, "--help");
  EXPECT_EQ(Sample({"--output=a", "-- so [MASK]"}).text, "-- so [MASK]");
}

TEST(Flags, AcceptKerasSpellings) {
  EXPECT_EQ(Sample({"--output_file=a"}).output, "a");
  EXPECT_TRUE(Sample({"--output_file=a"}).flags.spelled("--output_file"));
  EXPECT_FALSE(Sample({"--output_file=a"}).flags.spelled("--output"));
  for (const char* flag : {"--cased", "--cased=yes", "--do_lower_case=False", "--nodo_lower_case"}) {
    EXPECT_TRUE(Sample({"--output=a", flag}).cased) << flag;
  }
  for (const char* flag : {"--cased=false", "--do_lower_case", "--do_lower_case=True"}) {
    EXPECT_FALSE(Sample({"--output=a", flag}).cased) << flag;
  }
}

TEST(Flags, ANegationTurnsItsTargetOff) {
  for (const auto& [flag, is_on] : {std::pair("--no-header", false), std::pair("--no-header=false", true)}) {
    Flags flags(Sample::kCommand, {flag});
    bool header = !is_on;
    flags.add("--no-header", header, "").negation();
    flags.parse();
    EXPECT_EQ(header, is_on) << flag;
  }
}

TEST(Flags, TheLastSpellingCounts) {
  EXPECT_EQ(Sample({"--output_file=a", "--output=b"}).output, "b");
  EXPECT_EQ(Sample({"--output=b", "--output_file=a"}).output, "a");
  EXPECT_TRUE(Sample({"--output=a", "--do_lower_case", "--cased"}).cased);
}

TEST(Flags, NameWhatIsWrong) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"--step=3"}, "unknown flag --step; did you mean --steps?"},
      {{"--banana"}, "unknown flag --banana; see `levin sample --help`"},
      {{"one", "two"}, "unexpected argument 'two'; see `levin sample --help`"},
      {{"--steps"}, "--steps: expected a value"},
      {{"--steps", "--cased"}, "--steps: expected a value"},
      {{"--steps=", "5"}, "--steps: expected a value"},
      {{"--steps", "1.5"}, "--steps: expected a whole number, not '1.5'"},
      {{"--steps", "0"}, "--steps: expected at least 1, not 0"},
      {{"--epochs", "9999999999"}, "--epochs: 9999999999 is out of range"},
      {{"--steps=1", "--epochs=1"}, "give --steps or --epochs, not both"},
      {{"--lr", "nan"}, "--lr: expected a number, not 'nan'"},
      {{"--lr", "1", "1", "1"}, "--lr: got 3 values, but takes at most 2"},
      {{"--do_lower_case=maybe"}, "--do_lower_case: expected true or false, not 'maybe'"},
      {{"--max-time", "10"}, "--max-time: expected a time such as 90s, 10m or 2h, not '10'"},
      {{"--max-time", "1e300d"}, "--max-time: expected a time below 20 years, not '1e300d'"},
      {{"--pooling", "max"}, "--pooling: expected one of mean, cls, not 'max'"},
  };
  for (const auto& [arguments, message] : cases) EXPECT_EQ(refusal_of(arguments), message);
  EXPECT_EQ(error_from([] { Sample{Words{}}; }), "--output is required; see `levin sample --help`");
}

TEST(Config, FillsWhatTheCommandLineLeaves) {
  const testing::TempDir folder;
  const std::string file = folder.write("a.toml",
                                        "\xEF\xBB\xBF# recipe\r\noutput = \"run #1, again\" # here\r\n"
                                        "steps = 1_000_000\nlr = [\n  1e-4,\n  2e-4,\n]\nmax_time = '2m'\n"
                                        "tokens = [\"[PAD]\", \"a b\"]\n[sample]\ncased = true");
  const Sample whole({"--config", file});
  EXPECT_EQ(whole.output, "run #1, again");
  EXPECT_EQ(whole.steps, 1000000);
  EXPECT_EQ(whole.rates, (std::vector{1e-4, 2e-4}));
  EXPECT_EQ(whole.time.count(), 120);
  EXPECT_EQ(whole.tokens, (Words{"[PAD]", "a b"}));
  EXPECT_TRUE(whole.cased);

  const Sample overridden({"--output_file=b", "--config", file, "--epochs=3", "--cased=false"});
  EXPECT_EQ(overridden.output, "b");
  EXPECT_FALSE(overridden.flags.given("--steps"));
  EXPECT_FALSE(overridden.cased);
}

TEST(Config, NamesWhatIsWrong) {
  const testing::TempDir folder;
  const std::string file = folder / "a.toml";
  EXPECT_EQ(refusal_of({"--config", file}), "cannot read " + file + ": No such file or directory");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"stepz = 3", file + ": unknown key 'stepz'; did you mean --steps?"},
      {"steps = 'many'", "steps in " + file + ": expected a number, not 'many'"},
      {"steps = [1, 2]", "steps in " + file + ": got 2 values, but takes at most 1"},
      {"[model]\nsteps = 1", file + ": the table [model] is not the name of a command"},
      {std::string("s\0t\0", 4), file + " is not UTF-8 text"},
      {"steps = [[1]]", "steps in " + file + ": expected a string, a number, a boolean or an array of those"},
      {std::string(2 << 20, '#'), file + " is larger than the limit of 1 MiB"},
      {'[' + std::string(300, '.') + ']', file + " has a name of over 256 parts"},
  };
  for (const auto& [contents, message] : cases) {
    folder.write("a.toml", contents);
    EXPECT_EQ(refusal_of({"--config", file}), message);
  }
  folder.write("a.toml", "steps = 1\npooling = 'mean");
  EXPECT_TRUE(refusal_of({"--config", file}).starts_with(file + ":2 is not TOML: "));
}

TEST(Config, TakesValuesWithoutQuotes) {
  const testing::TempDir folder;
  const Sample sample({"--config", folder.write("a.toml",
                                                "max-time = 2h # long\r\nlr = .5, 2e-4\ncased = True\n"
                                                "output = 2024-01-05\ntokens = /a b/c")});
  EXPECT_EQ(sample.time.count(), 7200);
  EXPECT_EQ(sample.rates, (std::vector{0.5, 2e-4}));
  EXPECT_TRUE(sample.cased);
  EXPECT_EQ(sample.output, "2024-01-05");
  EXPECT_EQ(sample.tokens, Words{"/a b/c"});
}

TEST(Json, KeepsOrderAndStaysValid) {
  const JsonValue json = JsonValue::object({{"z", 1},
                                            {"text", "a\"\n\xFF"},
                                            {"scores", std::vector{0.1F, NAN}},
                                            {"metrics", std::map<std::string, double>{{"loss", 7.25}}},
                                            {"none", std::optional<int>()},
                                            {"empty", JsonValue::array()}});
  EXPECT_EQ(json.text(),
            R"({"z": 1, "text": "a\"\n)"
            "\xEF\xBF\xBD"
            R"(", "scores": [0.1, null], "metrics": {"loss": 7.25}, "none": null, "empty": []})");
}

TEST(Program, EveryCommandHasHelpWithAnExampleAndRefusesAWrongFlag) {
  const auto overview = run_levin({"--help"});
  EXPECT_EQ(overview.status, 0);
  for (const auto& command : commands()) {
    const std::string name(command.name);
    EXPECT_NE(overview.out.find("\n  " + name + " "), std::string::npos) << name;
    const auto help = run_levin({name, "--help"});
    EXPECT_EQ(help.status, 0) << help;
    EXPECT_NE(help.out.find("levin " + name, help.out.find("Example:")), std::string::npos) << help;
    const auto wrong = run_levin({name, "--banana"});
    EXPECT_EQ(wrong.status, 2);
    EXPECT_EQ(wrong.out, "");
    EXPECT_EQ(wrong.err, "levin: error: unknown flag --banana; see `levin " + name + " --help`\n");
  }
}

TEST(Program, HelpLeadsWithTheMainJobAndItsFlags) {
  const std::string overview = run_levin({"--help"}).out;
  for (const auto& command : commands())
    EXPECT_LE(overview.find("\n  finetune "), overview.find("\n  " + std::string(command.name) + ' '));
  const std::string help = run_levin({"finetune", "--help"}).out;
  EXPECT_EQ(help.find("\n  --"), help.find("\n  --train "));
  EXPECT_LT(help.find("\n  --label-column "), help.find("\n  --steps "));
}

TEST(Program, HelpShowsTheDefaultOfEveryFlagThatTakesAValue) {
  // These name what a command works on or makes, or check it.
  const std::set<std::string> without{"--input",      "--output",         "--train", "--task",
                                      "--data",       "--config",         "--model", "--vocab",
                                      "--model-size", "--emit-stablehlo", "--query"};
  for (const auto& command : commands()) {
    const std::string help = run_levin({std::string(command.name), "--help"}).out;
    for (std::size_t start = help.find("\n  --"); start != std::string::npos;) {
      const std::size_t end = help.find("\n  --", start + 1);
      const std::string entry = help.substr(start + 3, end - start - 3);
      const std::size_t space = entry.find_first_of(" \n");
      const bool takes_value = entry[space] == ' ' && entry[space + 1] != ' ';
      if (takes_value && !without.contains(entry.substr(0, space))) {
        EXPECT_NE(entry.find("(default:"), std::string::npos) << command.name << ' ' << entry;
      }
      start = end;
    }
  }
}

TEST(Program, ExitStatusesTellAWrongCallFromAFailure) {
  const auto version = run_levin({"--version"});
  EXPECT_EQ(version.status, 0);
  EXPECT_TRUE(version.out.starts_with("levin 0."));
  EXPECT_EQ(run_levin({}).status, 2);
  EXPECT_EQ(run_levin({"banana"}).status, 2);
  const auto full = run_levin({"--version"}, {.output = "/dev/full"});
  EXPECT_EQ(full.status, 1);
  EXPECT_EQ(full.err, "levin: error: cannot write to standard output: No space left on device\n");
}

}  // namespace
}  // namespace levin::cli
