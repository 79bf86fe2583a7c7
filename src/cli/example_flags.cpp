#include "cli/example_flags.hpp"

namespace levin::cli {

ExampleFlags::ExampleFlags(Flags& flags, bool has_recipes) {
  const auto modern = [&](const char* value) { return has_recipes ? std::string("; modern: ") + value : ""; };
  flags.section("Pretraining examples");
  flags.add("--no-nsp", no_next_sentence_, "masked words alone, with no next-sentence task");
  flags.add("--mask-rate", options_.mask_rate, "the share of tokens to predict")
      .shown_default("0.15" + modern("0.3"));
  flags.add("--always-mask", options_.always_mask,
            "make each of them [MASK], and not only 80% (default: off" +
                modern("on, unless --always-mask=false") + ")");
  flags.add("--whole-word-masking", options_.whole_words, "mask all pieces of a word together");
  flags.add("--short-rate", options_.short_rate, "the share of sequences that are made short")
      .shown_default("0.1" + modern("0"));
}

tasks::ExampleOptions ExampleFlags::options(int sequence_length) const {
  tasks::ExampleOptions options = options_;
  options.sequence_length = sequence_length;
  options.next_sentence = !no_next_sentence_;
  return options;
}

}  // namespace levin::cli
