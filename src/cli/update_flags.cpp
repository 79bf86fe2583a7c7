#include "cli/update_flags.hpp"

#include "levin/error.hpp"

namespace levin::cli {
namespace {

void read_parts(const std::string& text, int& parts) {
  if (text == "auto") {
    parts = UpdateOptions::kFewestParts;
    return;
  }
  read_value(text, parts);
  if (parts < 1) throw InputError("expected at least 1, or auto");
}

}  // namespace

void add_update_flags(Flags& flags, UpdateOptions& update) {
  flags.section("Large models");
  flags
      .add_custom(
          "--accumulate", [&](const std::string& text) { read_parts(text, update.accumulate); },
          "compute a batch in this many parts; auto takes the fewest that fit")
      .shown_default("1")
      .placeholder("N|auto");
  flags.add("--recompute", update.recompute, "keep only each layer's input, and compute the rest again");
  flags.add("--freeze", update.freeze, "do not train the weights below these paths, such as '*.embeddings'")
      .shown_default("none")
      .placeholder("PATTERN");
  flags
      .add("--lora-rank", update.lora_rank,
           "train only the head and updates of this rank, and save them merged")
      .shown_default("train all")
      .at_least(1);
  flags
      .add("--average-weights", update.average_weights,
           "validate and save a moving average of the weights, with this decay")
      .shown_default("no average")
      .at_least(0);
}

}  // namespace levin::cli
