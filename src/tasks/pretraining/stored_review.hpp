#pragma once

#include <string>
#include <vector>

#include "levin/tasks/pretraining.hpp"

namespace levin::tasks {

/// What a finished pretraining run stores.
struct ReviewedResult {
  Result run;
  PretrainingReview review;  ///< Without its examples, which quote the corpus.
  std::vector<std::string> warnings;

  std::string text() const;
  static ReviewedResult read(const std::string& text);
};

}  // namespace levin::tasks
