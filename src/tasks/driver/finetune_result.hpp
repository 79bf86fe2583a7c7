#pragma once

#include <string>

#include "levin/tasks/finetuning.hpp"

namespace levin::tasks {

/// As a finished run stores it: all but its `model_folder`.
std::string result_text(const FinetuneResult& result);
FinetuneResult read_finetune_result(const std::string& text);

}  // namespace levin::tasks
