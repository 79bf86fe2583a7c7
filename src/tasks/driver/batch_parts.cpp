#include "tasks/driver/batch_parts.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/numbers.hpp"
#include "tasks/driver/default_recipe.hpp"

namespace levin::tasks {

int parts_for_rows(std::vector<std::int64_t> lengths, std::int64_t batch_size) {
  // A smaller batch gets the room of this one, so that its parts do not become needlessly small.
  constexpr std::int64_t kUsualBatchSize = 32;
  // Shuffled rows seldom bring the longest together, and a few of them must not slow every step.
  constexpr std::int64_t kWorstCaseFactor = 3;
  const std::int64_t rows = std::min(batch_size, std::ssize(lengths));
  if (rows < 1) return 1;
  const std::int64_t usual_tokens = kDefaultLength * std::max(rows, kUsualBatchSize);
  const std::int64_t mean = std::reduce(lengths.begin(), lengths.end()) / std::ssize(lengths);

  std::ranges::sort(lengths, std::greater());
  std::int64_t in_a_part = 1;
  for (std::int64_t most_tokens = lengths.front(); in_a_part < rows; ++in_a_part) {
    most_tokens += lengths[in_a_part];
    if (most_tokens > kWorstCaseFactor * usual_tokens || (in_a_part + 1) * mean > usual_tokens) break;
  }
  return static_cast<int>(divide_up(rows, in_a_part));
}

}  // namespace levin::tasks
