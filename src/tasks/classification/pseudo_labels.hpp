#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "tasks/heads/linear_probe.hpp"

namespace levin::tasks {

/// What one encoder makes of the texts without labels and then of the labelled rows, and a head for that.
struct EncodedTexts {
  std::vector<Array> features;
  LinearHead head;
};

/// A better head for the `tuned` encoder, whose logits are as far apart as those of its own. `labels` are of
/// the last rows. Both encoders label the other texts, since tuning on a few rows learns their accidents too,
/// and the `frozen` encoder has none of those. Like texts then share their labels, and a head is fitted to
/// all.
///
/// That head counts only as far as the classes among the texts lie where the labelled rows do. Where they
/// lie elsewhere, there is none.
std::optional<LinearHead> learn_from_texts(const EncodedTexts& tuned, const EncodedTexts& frozen,
                                           std::span<const int> labels, int threads,
                                           const std::stop_token& stop = {});

}  // namespace levin::tasks
