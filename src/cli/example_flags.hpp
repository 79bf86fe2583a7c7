#pragma once

#include "cli/flags.hpp"
#include "levin/tasks/masked_text.hpp"

namespace levin::cli {

/// Declares how pretraining examples are made, but for their length.
class ExampleFlags {
 public:
  explicit ExampleFlags(Flags& flags, bool has_recipes = false);
  ExampleFlags(const ExampleFlags&) = delete;
  ExampleFlags& operator=(const ExampleFlags&) = delete;

  /// After parsing.
  tasks::ExampleOptions options(int sequence_length = tasks::ExampleOptions().sequence_length) const;

 private:
  tasks::ExampleOptions options_;
  bool no_next_sentence_ = false;
};

}  // namespace levin::cli
