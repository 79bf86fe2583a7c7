// model_outputs FOLDER BATCH OUTPUT packed|alone
//
// Writes what a model with a masked-word or a classification head computes, for test_families.py: "states/N"
// and "logits/N" of each example, and "gradient/NAME". BATCH has "N/input_ids", "N/token_type_ids",
// "N/positions", "N/labels" and "N/label".

#include <fmt/core.h>

#include <span>

#include "formats/safetensors.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "models/heads.hpp"
#include "tasks/heads/sequence_model.hpp"

namespace levin {
namespace {

// Leaves each gradient in the place of its weight.
struct KeepGradient {
  double learning_rate = 1;

  static std::vector<std::string> state() { return {}; }
  static void update(Update& update) { update.weight = update.gradient; }
  static std::string describe() { return "keep the gradient"; }
};

struct States {
  models::Encoder encoder;

  Tensor forward(Step& step, const Batch& batch) const { return encoder(step, batch); }
};

std::vector<Example> read_batch(const char* file) {
  const NamedArrays fields = formats::read_safetensors(file).tensors;
  std::vector<Example> examples;
  const auto name = [&](const char* field) { return fmt::format("{}/{}", examples.size(), field); };
  while (fields.contains(name("input_ids"))) {
    const std::span positions = fields.at(name("positions")).values<std::int32_t>();
    examples.push_back({.values = {{"label", fields.at(name("label"))}},
                        .tokens = {{"input_ids", fields.at(name("input_ids"))},
                                   {"token_type_ids", fields.at(name("token_type_ids"))}},
                        .target_positions = {positions.begin(), positions.end()},
                        .targets = {{"labels", fields.at(name("labels"))}}});
  }
  return examples;
}

NamedArrays outputs_of(models::SavedModel saved, const std::vector<Example>& batch, bool packed) {
  const RunOptions run{.precision = precision_named("32")};
  Parameters parameters;
  const Scope root = parameters.root();
  const Model model =
      has_sequence_head(saved)
          ? Model(tasks::SequenceModel(root, saved.config, static_cast<int>(classifier_bias(saved).size())))
          : Model(tasks::MaskedWordModel(root, saved.config));
  const Model states = States{{encoder_scope(root, saved.config), saved.config}};
  for (const std::string& line : models::describe(saved.load_into(parameters))) fmt::print("{}\n", line);

  NamedArrays outputs;
  for (const auto& [name, part] : {std::pair("states", states), std::pair("logits", model)}) {
    const Predictor predictor(part, run);
    const std::vector<Prediction> together = packed ? predictor(batch) : std::vector<Prediction>();
    for (std::size_t i = 0; i < batch.size(); ++i)
      outputs[fmt::format("{}/{}", name, i)] = packed ? together[i].front() : predictor(batch[i]).front();
  }
  TrainingStep step(model, KeepGradient(), run, {.accumulate = packed ? 1 : static_cast<int>(batch.size())});
  step(batch);
  for (const auto& [name, gradient] : parameters.get_all()) outputs["gradient/" + name] = gradient;
  return outputs;
}

}  // namespace
}  // namespace levin

int main(int count, char** words) {
  using namespace levin;
  if (count != 5) return 2;
  const bool packed = std::string_view(words[4]) == "packed";
  formats::write_safetensors(words[3],
                             {outputs_of(models::SavedModel::load(words[1]), read_batch(words[2]), packed)});
}
