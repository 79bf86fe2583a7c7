#pragma once

#include "levin/tasks/finetuning.hpp"

namespace levin::tasks {

inline bool has_names_or_unlabelled(const FinetuneOptions& options) {
  return !options.labels.empty() || !options.labels_file.empty() || !options.unlabelled.empty();
}

}  // namespace levin::tasks
