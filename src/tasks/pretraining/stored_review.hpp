#pragma once

#include <optional>
#include <string>
#include <vector>

#include "levin/tasks/pretraining.hpp"

namespace levin::tasks {

/// What a finished pretraining run stores.
struct ReviewedResult {
  Result run;
  /// Without its examples, which quote the corpus. There is none if its scoring was interrupted.
  std::optional<PretrainingReview> review;
  std::vector<std::string> warnings;

  std::string text() const;
  static ReviewedResult read(const std::string& text);
};

}  // namespace levin::tasks
