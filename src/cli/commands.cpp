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
Command audit_command();
Command export_command();
Command distill_command();

const std::vector<CommandGroup>& command_groups() {
  static const std::vector<CommandGroup> all{
      {"Train a model, and use it",
       {finetune_command(), predict_command(), evaluate_command(), audit_command(), serve_command(),
        embed_command(), rerank_command(), distill_command(), export_command()}},
      {"Pretrain an encoder on raw text",
       {pretrain_command(), fill_mask_command(), split_command(), vocab_command(), tokenize_command(),
        prepare_command()}},
      {"Look at the hardware", {devices_command(), plan_command(), check_command()}}};
  return all;
}

std::span<const Command> commands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> joined;
    for (const CommandGroup& group : command_groups())
      joined.insert(joined.end(), group.commands.begin(), group.commands.end());
    return joined;
  }();
  return all;
}

}  // namespace levin::cli
