// Flags of each kind. With the heading "config" the rest is a TOML file, and else a word on each line.

#include "cli/flags.hpp"

#include "cli/command.hpp"
#include "devices/target.hpp"
#include "fuzz/target.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  std::vector<std::string> words;
  if (take_heading(input) == "config") {
    words = {"--config", folder.write("in.toml", input)};
  } else {
    // The fuzzer is not to choose which file is read.
    if (input.find("--config") != input.npos) return;
    while (!input.empty()) words.emplace_back(take_heading(input));
  }

  const cli::Command command{"pretrain"};
  cli::Flags flags(command, words);
  int steps = 0;
  std::optional<std::uint64_t> seed;
  std::vector<double> rates;
  std::vector<std::string> texts;
  std::filesystem::path output;
  cli::Seconds time{};
  bool cased = false;
  flags.add("--steps", steps, "").at_least(1).alias("--num_train_steps").excludes("--max-time");
  flags.add("--seed", seed, "");
  flags.add("--lr", rates, "").max_values(3);
  flags.add("TEXT", texts, "");
  flags.add("--output", output, "");
  flags.add("--max-time", time, "");
  flags.add("--cased", cased, "").inverted_alias("--do_lower_case");
  flags.add_custom("--target", devices::parse_target, "");
  try {
    flags.parse();
  } catch (const cli::HelpRequest& help) {
    require(!help.text.empty());
  }
}
