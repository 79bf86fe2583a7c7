#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "levin/models/folder.hpp"
#include "levin/run.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct Guess {
  std::string
      token;  ///< As text. In most vocabularies but WordPiece's, one that starts a word has a space first.
  std::int32_t id = 0;
  double score = 0;  ///< A probability.
};

/// Guesses the words that "[MASK]", or the model's own spelling of it, hides in a text. Threads may share
/// one.
class MaskFiller {
 public:
  /// Throws `InputError` if the model has no masked-word head.
  explicit MaskFiller(const models::SavedModel& model, const RunOptions& run = {});

  static bool accepts(const models::SavedModel& model);

  /// For each "[MASK]", the `count` likeliest tokens, best first. Throws `InputError` if the text has no
  /// mask, or more tokens than the model has positions.
  std::vector<std::vector<Guess>> operator()(std::string_view text, int count = 5) const;

  const RunInfo& info() const { return predictor_.info(); }

 private:
  Tokenizer tokenizer_;
  int max_length_;
  Predictor predictor_;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
