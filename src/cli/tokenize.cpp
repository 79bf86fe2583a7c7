#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "cli/command.hpp"
#include "cli/corpus_flags.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

// Collects lines of ids, each of which may be followed by ":start:end".
struct JsonRows {
  const Vocabulary* vocabulary;  // If the tokens are wanted.
  JsonValue tokens = JsonValue::array();
  JsonValue offsets = JsonValue::array();

  void add(std::string lines, bool with_offsets) {
    std::ranges::replace(lines, ':', ' ');
    std::istringstream stream(lines);
    for (std::string line; std::getline(stream, line);) {
      JsonValue row = JsonValue::array();
      JsonValue places = JsonValue::array();
      std::istringstream numbers(line);
      std::array<int, 2> place{};
      for (int id = 0; numbers >> id;) {
        row.push(vocabulary != nullptr ? JsonValue(vocabulary->token(id)) : JsonValue(id));
        if (with_offsets && numbers >> place[0] >> place[1]) places.push(place);
      }
      tokens.push(row);
      if (with_offsets) offsets.push(places);
    }
  }
};

int run(Flags& flags) {
  TokenizerFlags tokenizer_flags(flags);
  TokenizeOptions options{.on_warning = warn};
  flags.add("--tokens", options.as_tokens, "print the tokens themselves, not their ids");
  flags.add("--offsets", options.with_offsets, "follow each with :start:end, its place in code points");
  flags.add("--threads", options.threads, "how many to use (default: all cores)").at_least(1);
  add_encoding_flag(flags, options.encoding);
  flags.parse();

  const Tokenizer tokenizer = tokenizer_flags.load();
  if (!flags.json()) {
    const auto write = [](std::string_view lines) {
      write_out(lines);
      flush_output();  // A caller may wait for the answer before it sends more.
    };
    tokenize_lines(tokenizer, "-", write, options);
    return 0;
  }
  // A token may have spaces in it, so the lines are asked for as ids.
  const bool as_tokens = std::exchange(options.as_tokens, false);
  JsonRows rows{as_tokens ? &tokenizer.vocabulary() : nullptr};
  tokenize_lines(
      tokenizer, "-", [&](std::string_view lines) { rows.add(std::string(lines), options.with_offsets); },
      options);
  JsonValue result = JsonValue::object({{as_tokens ? "tokens" : "ids", rows.tokens}});
  print_json(options.with_offsets ? result.add("offsets", rows.offsets) : result);
  return 0;
}

}  // namespace

Command tokenize_command() {
  return {"tokenize", "turn each line of standard input into ids",
          "echo 'Hello, world!' | levin tokenize --vocab vocab.txt", run};
}

}  // namespace levin::cli
