#pragma once

#include <cstddef>

#include "levin/json.hpp"
#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// A text runs through the model dozens of times, so a longer one is refused.
inline constexpr std::size_t kMostExplainedBytes = 100'000;

/// The "words" of an answer, by occlusion: a word's weight is how far the model's `output` falls when the
/// word is deleted. For a class or a label, that is in log-odds. For the ten heaviest words it is the
/// mean over the text as it is, without its heaviest word, and without the next one too.
///
/// A long text loses whole passages first, and only those that matter most are divided further. The words of
/// any other passage share its weight.
JsonValue explain(const TextScorer& model, const Text& text, int output, const CallOptions& call);

}  // namespace levin::tasks
