#pragma once

#include "levin/tasks/masked_text.hpp"
#include "levin/tokenizer.hpp"
#include "tasks/pretraining/draws.hpp"

namespace levin::tasks {

/// Chooses at least one of the tokens of `text` between its `[CLS]` and `[SEP]`s, records them as its
/// targets, and hides most of them.
void mask(MaskedText& text, const Tokenizer& tokenizer, const ExampleOptions& options, Draws& draws);

/// The text as it was before that.
MaskedText unmasked(MaskedText text);

}  // namespace levin::tasks
