#pragma once

#include <fmt/core.h>

#include "cli/results.hpp"
#include "core/random.hpp"

namespace levin::testing {

inline Words lines_of(const std::string& text) {
  Words lines = formats::split_plainly(text, '\n');
  lines.pop_back();
  return lines;
}

/// Rows of a few letters, which come from the start of the alphabet in even rows and from its end in odd
/// ones. An `ending` makes them differ from rows that lack it.
inline std::string rows(int count, char delimiter, const std::string& even, const std::string& odd,
                        const std::string& ending = "") {
  std::string text;
  for (int row = 0; row < count; ++row) {
    for (int i = 0; i < 3 + row % 3; ++i) {
      text += fmt::format("{:c} ", static_cast<char>((row % 2 == 0 ? 'a' : 'u') + random::draw(row, i) % 6));
    }
    text += ending + delimiter + (row % 2 == 0 ? even : odd) + '\n';
  }
  return text;
}

/// The order of two letters tells the class, which only training can teach a random encoder.
inline std::string rows_by_order(int count) {
  std::string text;
  for (int row = 0; row < count; ++row) {
    const auto filler = [&](int i) { return static_cast<char>('c' + random::draw(row, i) % 20); };
    text += fmt::format("{} {} {} {},{}\n", row % 2 == 0 ? "a b" : "b a", filler(0), filler(1), filler(2),
                        row % 2);
  }
  return text;
}

class FinetuneCommand : public ::testing::Test {
 protected:
  Launch launch(const std::string& input = "") const { return {.input = input, .folder = folder.path()}; }

  Outcome levin(const Words& arguments, const std::string& input = "") const {
    return run_levin(arguments + Words{"--accelerator", "cpu", "--threads", "1", "--precision", "32"},
                     launch(input));
  }

  formats::JsonObject result_of(const Words& arguments) const {
    return json_of(levin(arguments + Words{"--json"}));
  }

  std::string refusal(const Words& arguments) const { return refusal_in(levin(arguments)); }

  std::string weights_in(const std::string& run) const {
    return read_file(folder / run / "model/model.safetensors");
  }

  TempDir folder;
  std::string model = source_dir() / "tests/fixtures/bert";
  std::filesystem::path table = folder.write("t.csv", "Review,Kind\n" + rows(96, ',', "<early>", "=late"));
  Words finetune{"finetune", "--model", model, "--batch-size", "16", "--epochs", "4"};
  Words on_table = finetune + Words{"--train", "t.csv", "--output", "run"};
};

}  // namespace levin::testing
