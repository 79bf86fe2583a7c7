#pragma once

#include "cli/flags.hpp"
#include "levin/bert/examples.hpp"

namespace levin::cli {

/// Declares how pretraining examples are made, but for their length.
class ExampleFlags {
 public:
  explicit ExampleFlags(Flags& flags);
  ExampleFlags(const ExampleFlags&) = delete;
  ExampleFlags& operator=(const ExampleFlags&) = delete;

  /// After parsing.
  bert::ExampleOptions options(int sequence_length = bert::ExampleOptions().sequence_length) const;

 private:
  bert::ExampleOptions options_;
  bool no_next_sentence_ = false;
};

}  // namespace levin::cli
