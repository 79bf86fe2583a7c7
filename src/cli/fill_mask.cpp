#include "levin/tasks/fill_mask.hpp"

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

void print_table(const JsonValue::Items& masks) {
  for (std::size_t mask = 0; mask < masks.size(); ++mask) {
    if (masks.size() > 1) print_out("{}[MASK] {}\n", mask == 0 ? "" : "\n", mask + 1);
    for (const JsonValue& guess : masks[mask].items())
      print_out("{:.4f}  {}\n", guess.at("score").number(), printable(guess.at("token").string()));
  }
}

int run(Flags& flags) {
  tasks::Text text;
  flags.add("TEXT", text.first, "a text with [MASK] in the place of each word to guess").required();
  InferenceFlags inference(flags);
  inference.add_call_flags({"--top"});
  flags["--top"].shown_default(std::to_string(tasks::MaskFiller::kDefaultGuesses));
  inference.parse();

  const tasks::LoadedModel model = inference.load(models::ModelUse::fill_mask);
  const tasks::Pipeline& pipeline = model.pipeline("fill-mask");
  const JsonValue answer = pipeline.answer({&text, 1}, inference.call()).front().value;
  announce(pipeline.info());
  if (flags.json()) {
    print_json(answer);
  } else {
    print_table(answer.at("masks").items());
  }
  return 0;
}

}  // namespace

Command fill_mask_command() {
  return {"fill-mask", "guess the words that [MASK] hides",
          "levin fill-mask --model google-bert/bert-base-uncased 'Paris is the [MASK] of France.'", run};
}

}  // namespace levin::cli
