#pragma once

#include <span>

#include "levin/report.hpp"
#include "levin/tasks/embedding.hpp"
#include "tasks/embedding/pair_table.hpp"

namespace levin::tasks {

struct PairScores {
  Evaluation evaluation;
  ReportSection mistakes;
};

/// Texts are compared by `Embedder::similarity`. With scores, the figures are its "spearman" and "pearson".
///
/// Else each row's first text searches all the others for each of its positives, for "recall_at_1",
/// "recall_at_10" and "mrr". Its own copy, and its partners in other rows, are passed over.
PairScores score_pairs(const Embedder& embedder, std::span<const TextPair> pairs);

}  // namespace levin::tasks
