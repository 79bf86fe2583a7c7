#pragma once

#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "levin/tasks/embedding.hpp"
#include "tasks/classification/class_table.hpp"
#include "tasks/classification/evaluate.hpp"
#include "tasks/classification/folds.hpp"

/// Whether a fine-tuned model is any good. `outcomes` has one for each validation row.
namespace levin::tasks {

/// The commonest class and the baseline on words alone, or the mean. A request to stop throws `Interrupted`.
/// With `folds`, both parts of `data` are the whole table.
Baseline baseline_of(const TaskData& data, std::span<const Fold> folds, const std::stop_token& stop);

/// Whether the model beats the commonest class, or the mean, by more than luck would.
bool beats_baseline(const TaskData& data, std::span<const Outcome> outcomes);

/// The classes that no validation row was given. Where a class has too few of those to tell, `classify` is
/// tried on its training rows.
std::vector<std::string> unpredicted_classes(
    const TaskData& data, std::span<const Outcome> outcomes,
    const std::function<std::vector<Answer>(std::span<const Text>)>& classify);

std::string baseline_warning(const TaskData& data);
std::string unpredicted_warning(const std::vector<std::string>& classes);

/// For pairs with amounts: a warning if the cosines of an untrained `embedder` rank them better than the
/// model.
std::vector<std::string> cosine_warnings(const TaskData& data, const Embedder& embedder, double spearman);

}  // namespace levin::tasks
