#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct Entity {
  std::string label;
  std::string text;
  std::int32_t start = 0;  ///< [start, end) counts code points in the text as it was given.
  std::int32_t end = 0;
  double score = 0;  ///< The mean probability of its words' tags.
};

using Entities = std::vector<Entity>;

/// A fine-tuned model, which finds the entities in a text of any length. A word has the tag of its first
/// token. Threads may share one.
class Tagger : public TextModel {
 public:
  /// Throws `InputError` if the model has another kind of head, or none.
  explicit Tagger(const models::SavedModel& model, InferenceOptions options = {});

  static bool accepts(const models::SavedModel& model);

  /// It takes no pairs.
  std::vector<Entities> operator()(std::span<const Text> texts, const CallOptions& call = {}) const;
  Entities operator()(const Text& text) const { return (*this)({&text, 1}).front(); }

  /// For sentences that are cut into words already. Offsets count as if those had a space between each two.
  std::vector<Entities> tag_words(std::span<const std::vector<std::string>> sentences) const;

  bool reads_windows() const override { return true; }
};

}  // namespace levin::tasks

#pragma GCC visibility pop
