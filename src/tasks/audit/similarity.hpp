#pragma once

#include <span>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "tasks/heads/matrix.hpp"

/// How alike the texts of a table are, by their vectors and by their words.
namespace levin::tasks {

using Indices = std::vector<std::size_t>;

/// Divides the rows of `vectors` into blocks of like ones, each ascending and of at most `most` rows.
std::vector<Indices> blocks_of(const Matrix& vectors, std::size_t most);

/// The cosine of each two texts' TF-IDF vectors.
Matrix word_cosines(std::span<const Text* const> texts, ThreadPool& threads);

/// For each text, the first that is nearly the same by those cosines. Most often that is the text itself.
Indices originals_of(std::span<const Text* const> texts, const Matrix& word_cosines);

/// How much farther each of the unit `vectors` is from its neighbours than is usual, in standard deviations.
/// It is 0 where they are too few to tell.
std::vector<float> remoteness_of(const Matrix& vectors, ThreadPool& threads);

}  // namespace levin::tasks
