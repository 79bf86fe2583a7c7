// One of the classes that a call gives by name, with no training.

#include <algorithm>

#include "levin/tasks/loaded_model.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/tables/named_classes.hpp"
#include "tasks/tables/prose_rows.hpp"
#include "tasks/zero_shot/pipelines.hpp"

namespace levin::tasks {
namespace {

constexpr std::string_view kPlace = "{}";

std::unique_ptr<Pipeline> open(const models::SavedModel& model, const InferenceOptions& options) {
  if (!LoadedModel(model).takes_labels()) {
    refuse(
        "this model was fine-tuned for answers of its own; `labels` needs an embedder, or an NLI model with "
        "the class \"entailment\"");
  }
  const std::optional<EntailmentIds> ids = entailment_ids(model);
  return ids ? open_by_entailment(model, options, *ids) : open_by_vectors(model, options);
}

}  // namespace

std::string ZeroShotPipeline::hypothesis(std::string sentence, const std::string& phrase) {
  return sentence.replace(sentence.find(kPlace), kPlace.size(), phrase);
}

std::vector<JobAnswer> ZeroShotPipeline::compute(std::span<const Text> texts, const CallOptions& call) const {
  if (call.labels.empty()) refuse("the job zero-shot needs the names of the classes, as `labels`");
  if (call.abstain)
    refuse("`abstain` needs a model from `levin finetune`; with `labels`, give a `threshold`");
  expect_threshold(call);
  expect_class_names({call.labels, call.descriptions});
  if (call.hypothesis_template && call.hypothesis_template->find(kPlace) == std::string::npos)
    refuse("`hypothesis_template` must have {} in the place of the name", kPlace);
  std::vector<Text> single;
  single.reserve(texts.size());
  for (const Text& text : texts)
    single.push_back({text.second ? text.first + '\n' + *text.second : text.first});

  return job_answers(scores(single, call), [&](const Scores& each) {
    const int best = best_of(each.by_label, 1).front();
    const bool abstains = each.by_label[best] < call.threshold.value_or(0);
    return JsonValue::object({{"label", abstains ? JsonValue() : call.labels[best]},
                              {"scores", scores_by_label(each.by_label, call.labels, call.top)}});
  });
}

std::optional<AnswerLayout> ZeroShotPipeline::answer_layout(const CallOptions& call) const {
  AnswerLayout layout{.top = std::clamp(call.top, 1, static_cast<int>(call.labels.size()))};
  for (int rank = 1; rank <= layout.top; ++rank) {
    const std::string ending = rank == 1 ? "" : fmt::format("_{}", rank);
    layout.columns.push_back({"prediction" + ending, formats::OutputColumn::kText});
    layout.columns.push_back({"score" + ending, formats::OutputColumn::kNumber});
  }
  layout.cells_of = [](const JsonValue& answer) {
    formats::Cells cells;
    for (const auto& [label, score] : answer.at("scores").members())
      cells.insert(cells.end(), {label, score.text()});
    if (answer.at("label").text() == "null") cells.front().clear();
    return cells;
  };
  return layout;
}

void ZeroShotPipeline::with_rows(const std::filesystem::path& table, const TableFormat& format,
                                 const std::function<void(TextRows&)>& use) const {
  TextRows rows = rows_of_prose(table, format);
  use(rows);
}

JobKind zero_shot_job() { return {{"zero-shot"}, open}; }

}  // namespace levin::tasks
