#include "tasks/driver/resolve_encoder.hpp"

#include "models/folder_files.hpp"
#include "models/sentence_modules.hpp"

namespace levin::tasks {
namespace {

// A failed download is an error, so the choice never depends on what the network gave.
EncoderChoice choose_encoder(Task& task, const FinetuneOptions& options, const RunSettings& settings) {
  if (!options.glue.name.empty()) return {kGeneralEncoder, "it is the default for a GLUE task"};
  const hub::DownloadOptions download = settings.download_options();
  const Tokenizer english =
      models::load_tokenizer(models::find_model(kGeneralEncoder, download, models::ModelUse::tokenizer));
  const auto load = [&](const std::string& name) {
    auto model = models::SavedModel::map(models::find_model(name, download, models::ModelUse::encoder));
    const std::string prompt = options.prompt.value_or(models::undeclared_prompt(model));
    if (!prompt.empty()) model.tokenizer = text::with_prefix(model.tokenizer, prompt);
    return model;
  };
  return task.choose_encoder(language_of(task.sample_of_texts(), english), load, settings.options());
}

}  // namespace

EncoderChoice resolve_encoder(Task& task, const FinetuneOptions& options, RunSettings& settings) {
  EncoderChoice choice{options.model, "it was given"};
  if (const auto earlier = settings.earlier<std::string>(decision::kEncoder)) {
    const EncoderChoice recorded{settings.decide(decision::kEncoder, *earlier),
                                 settings.decide<std::string>(decision::kEncoderReason, "")};
    return choice.model.empty() ? recorded : choice;
  }
  if (!choice.model.empty()) return choice;
  // A run that did not choose was given its model, or began when there was only one default.
  if (!settings.is_new())
    return {settings.earlier<std::string>(decision::kHubName).value_or(kGeneralEncoder),
            "the run began with it"};
  choice = choose_encoder(task, options, settings);
  settings.fix(decision::kEncoder, choice.model);
  settings.fix(decision::kEncoderReason, choice.reason);
  settings.say(fmt::format("The encoder is {}, because {} (`model`)", choice.model, choice.reason));
  return choice;
}

}  // namespace levin::tasks
