#include "tasks/inference/entailment.hpp"

#include "formats/cells.hpp"
#include "models/heads.hpp"

namespace levin::tasks {

std::optional<EntailmentIds> entailment_ids(const models::SavedModel& model) {
  const std::vector<std::string>& labels = model.head.labels;
  if (!has_sequence_head(model) || labels.size() < 2) return std::nullopt;
  std::optional<int> entailment;
  std::optional<int> contradiction;
  for (int id = 0; id < std::ssize(labels); ++id) {
    const std::string name = formats::folded(labels[id]);
    if (name.starts_with("entail")) entailment = id;
    if (name.starts_with("contradict")) contradiction = id;
  }
  if (!entailment) return std::nullopt;
  const int last = static_cast<int>(labels.size()) - 1;
  return EntailmentIds{*entailment, contradiction.value_or(*entailment == 0 ? last : 0)};
}

}  // namespace levin::tasks
