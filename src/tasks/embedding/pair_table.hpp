#pragma once

#include <optional>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {

struct TextPair {
  /// Two that belong together, or that have a score. Any further ones are negatives, which do not belong with
  /// the first, and may be blank.
  std::vector<std::string> texts;
  std::optional<double> score;  ///< All rows of a file have one, or none has.
  std::int64_t line = 0;
  std::vector<std::string> more_positives;  ///< They belong with the first text, as the second does.
};

inline Text input_of(const TextPair& pair) { return {pair.texts[0], pair.texts[1]}; }

std::vector<TextPair> read_pairs(const Source& source, Reading& reading);

/// Whether `read_pairs` would use all that the file has but its ids. Any two texts could be read as a pair.
bool holds_only_pairs(const Source& source);

}  // namespace levin::tasks
