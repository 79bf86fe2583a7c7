#include "cli/example_flags.hpp"

#include "levin/tasks/options.hpp"

namespace levin::cli {

void add_example_flags(Flags& flags, tasks::PretrainOptions& options) {
  flags.section("Pretraining examples");
  flags.add(options_of(options),
            {"--no-nsp", "--mask-rate", "--always-mask", "--whole-word-masking", "--short-rate"});
}

tasks::ExampleOptions examples_from(const tasks::PretrainOptions& options, int sequence_length) {
  const tasks::ExampleOptions classic;
  return {.sequence_length = sequence_length,
          .next_sentence = options.next_sentence.value_or(classic.next_sentence),
          .mask_rate = options.mask_rate.value_or(classic.mask_rate),
          .whole_words = options.whole_words.value_or(classic.whole_words),
          .short_rate = options.short_rate.value_or(classic.short_rate),
          .always_mask = options.always_mask.value_or(classic.always_mask)};
}

}  // namespace levin::cli
