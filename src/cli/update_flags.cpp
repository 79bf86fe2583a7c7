#include "cli/update_flags.hpp"

#include "levin/error.hpp"
#include "levin/tasks/options.hpp"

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
  flags.add(tasks::options_of(update));
}

}  // namespace levin::cli
