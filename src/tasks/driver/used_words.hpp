#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tasks/driver/task.hpp"

namespace levin::tasks {

/// The rows of a model's word embeddings that some datasets use. Of a multilingual model's table, that is a
/// small part. A run on those rows alone spends no time, optimizer state or checkpoint space on the others.
class UsedWords {
 public:
  /// From this many words on, it is worth the pass over the data.
  static constexpr std::int32_t kLargeVocabulary = 1 << 16;

  /// Leaves `model` with only those rows.
  UsedWords(models::SavedModel& model, std::initializer_list<const Dataset*> datasets);

  /// Of those rows, ascending.
  std::vector<std::int32_t> ids() const;

  /// One with the same texts as those, whose ids become places among the rows.
  std::unique_ptr<TaskDataset> renumbered(std::unique_ptr<TaskDataset> dataset) const;

  /// Gives a model that was trained on the rows its whole table back.
  void restore(models::SavedModel& model) const;

 private:
  Array table_;                       // [vocabulary, width]
  std::vector<std::int32_t> places_;  // By id. -1 for a word that is not used.
  bool keeps_ids_;                    // For a model that hashes them.
};

}  // namespace levin::tasks
