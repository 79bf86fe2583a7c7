#include "cli/example_flags.hpp"

namespace levin::cli {

ExampleFlags::ExampleFlags(Flags& flags) {
  flags.section("Pretraining examples");
  flags.add("--no-nsp", no_next_sentence_, "masked words alone, with no next-sentence task");
  flags.add("--mask-rate", options_.mask_rate, "the share of tokens to predict");
  flags.add("--whole-word-masking", options_.whole_words, "mask all pieces of a word together");
  flags.add("--short-rate", options_.short_rate, "the share of sequences that are made short");
}

bert::ExampleOptions ExampleFlags::options(int sequence_length) const {
  bert::ExampleOptions options = options_;
  options.sequence_length = sequence_length;
  options.next_sentence = !no_next_sentence_;
  return options;
}

}  // namespace levin::cli
