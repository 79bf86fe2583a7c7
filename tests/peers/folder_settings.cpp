// folder_settings FOLDER [PROMPT OUTPUT]
//
// Prints what Levin reads of a model folder's settings, as JSON, for test_folder_settings.py. With a prompt,
// it first saves the model in OUTPUT with that prefix in its tokenizer, and reads that folder.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "models/sentence_modules.hpp"
#include "text/tokenizer_files.hpp"

int main(int count, char** words) try {
  using namespace levin;
  if (count != 2 && count != 4) return 1;
  models::SavedModel model = models::SavedModel::load(words[1]);
  if (count == 4) {
    model.tokenizer = text::with_prefix(model.tokenizer, words[2]);
    model.save(words[3]);
    model = models::SavedModel::load(words[3]);
  }
  const models::CrossEncoderSettings scoring = models::cross_encoder_settings(model);
  const nlohmann::json settings{
      {"max_length", scoring.max_length},
      {"prompt", scoring.prompt},
      {"applies_sigmoid", scoring.applies_sigmoid},
      {"similarity", model.modules ? static_cast<int>(model.modules->similarity) : 0},
      {"undeclared_prompt", models::undeclared_prompt(model)}};
  fmt::print("{}\n", settings.dump());
} catch (const levin::InputError& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
