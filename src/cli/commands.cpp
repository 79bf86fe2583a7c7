#include <vector>

#include "cli/command.hpp"

namespace levin::cli {

// Each is defined in the file of its name.
Command split_command();
Command vocab_command();
Command tokenize_command();
Command prepare_command();
Command pretrain_command();
Command finetune_command();
Command evaluate_command();
Command predict_command();
Command fill_mask_command();
Command devices_command();
Command plan_command();
Command embed_command();
Command rerank_command();
Command serve_command();
Command check_command();

std::span<const Command> commands() {
  // clang-format off
  static const std::vector<Command> all{
      split_command(),
      vocab_command(),
      tokenize_command(),
      prepare_command(),
      pretrain_command(),
      finetune_command(),
      evaluate_command(),
      predict_command(),
      fill_mask_command(),
      devices_command(),
      plan_command(),
      check_command(),
      embed_command(),
      rerank_command(),
      serve_command(),
  };
  // clang-format on
  return all;
}

}  // namespace levin::cli
