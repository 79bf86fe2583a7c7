#include "levin/tasks/fill_mask.hpp"

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/hardware_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"

namespace levin::cli {
namespace {

using Masks = std::vector<std::vector<tasks::Guess>>;

Json to_json(const Masks& masks) {
  Json all = Json::array();
  for (const auto& guesses : masks) {
    Json list = Json::array();
    for (const auto& [token, id, score] : guesses)
      list.push(Json::object({{"token", token}, {"id", id}, {"score", score}}));
    all.push(list);
  }
  return Json::object({{"masks", all}});
}

void print_table(const Masks& masks) {
  for (std::size_t mask = 0; mask < masks.size(); ++mask) {
    if (masks.size() > 1) print_out("{}[MASK] {}\n", mask == 0 ? "" : "\n", mask + 1);
    for (const tasks::Guess& guess : masks[mask])
      print_out("{:.4f}  {}\n", guess.score, printable(guess.token));
  }
}

int run(Flags& flags) {
  std::string text;
  std::string model;
  int count = 5;
  RunOptions options;
  flags.add("TEXT", text, "a text with [MASK] in the place of each word to guess").required();
  flags.add("--model", model, "a model's folder, a run's folder, or a name on the Hugging Face hub")
      .required()
      .placeholder("M");
  flags.add("--top", count, "guesses for each mask").at_least(1);
  add_hardware_flags(flags, options.accelerator, options.precision, HardwareUse::inference);
  flags.parse();

  const tasks::MaskFiller filler(models::SavedModel::map(models::find_model(model, download_with_progress(),
                                                                            models::ModelUse::fill_mask)),
                                 options);
  const Masks masks = filler(text, count);
  announce(filler.info());
  if (flags.json()) {
    print_json(to_json(masks));
  } else {
    print_table(masks);
  }
  return 0;
}

}  // namespace

Command fill_mask_command() {
  return {"fill-mask", "guess the words that [MASK] hides",
          "levin fill-mask --model google-bert/bert-base-uncased 'Paris is the [MASK] of France.'", run};
}

}  // namespace levin::cli
