#pragma once

#include <map>
#include <span>
#include <vector>

#include "tasks/distillation/similar_words.hpp"
#include "tasks/distillation/word_rows.hpp"

namespace levin::tasks {

/// Makes texts that are near to the user's: parts of them, parts of two that are joined, and either with some
/// words dropped or exchanged. They need not be good prose, nor keep their meaning, since the teacher answers
/// each afresh. Words that the user's texts lack reach the student this way.
class TextMaker {
 public:
  /// It refers to `sources`, of which there is at least one.
  TextMaker(std::span<const WordRow> sources, const models::SavedModel& teacher,
            const InferenceOptions& options);

  /// The result refers to this and to the sources.
  WordRow make(std::uint64_t seed) const;

 private:
  class Draws;

  const WordRow& any_row(Draws& draws) const;
  const Words& related_second(const Words& first, Draws& draws) const;
  Words varied(Words words, const Words& other, Draws& draws) const;
  void exchange(TextWord& word, Draws& draws) const;

  std::span<const WordRow> sources_;
  std::vector<const TextWord*> words_;
  std::map<std::int32_t, std::vector<SimilarWord>> similar_;
  std::map<std::int32_t, std::vector<const Words*>> seconds_;  // The second texts that have a token.
};

}  // namespace levin::tasks
