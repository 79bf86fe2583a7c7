#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "levin/tasks/inference.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct Guess {
  /// As text. In most vocabularies but WordPiece's, one that starts a word has a space first.
  std::string token;
  std::int32_t id = 0;
  double score = 0;  ///< A probability.
};

/// Guesses the words that "[MASK]", or the model's own spelling of it, hides in a text. Threads may share
/// one.
class MaskFiller : public TextModel {
 public:
  /// Throws `InputError` if the model has no masked-word head.
  explicit MaskFiller(const models::SavedModel& model, InferenceOptions options = {});

  static constexpr int kDefaultGuesses = 5;

  static bool accepts(const models::SavedModel& model);

  /// For each "[MASK]", the `count` likeliest tokens, best first. Throws `InputError` if the text has no
  /// mask, or more tokens than the model reads.
  std::vector<std::vector<Guess>> operator()(std::string_view text, int count = kDefaultGuesses) const;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
