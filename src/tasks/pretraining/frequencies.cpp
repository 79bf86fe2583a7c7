#include "tasks/pretraining/frequencies.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.hpp"
#include "tasks/pretraining/masking.hpp"

namespace levin::tasks {

std::vector<float> log_frequencies(const PretrainingData& data, const SpecialIds& special,
                                   std::int32_t vocabulary_size) {
  constexpr std::int64_t kEnoughTokens = 2'000'000;
  std::vector<double> counts(vocabulary_size);
  for (std::int64_t i = 0, tokens = 0; i < data.size() && tokens < kEnoughTokens; ++i) {
    const MaskedText text = unmasked(data.text(random::shuffled_index(0, i, data.size()), {}));
    for (const std::int32_t id : text.ids) counts[id] += id == special.cls || id == special.sep ? 0 : 1;
    tokens += std::ssize(text.ids);
  }
  // A token that the sample lacks is rare, not impossible. A large vocabulary must not drown a small sample.
  const double seen = std::max(std::accumulate(counts.begin(), counts.end(), 0.0), 1.0);
  const double extra = std::min(0.5, 0.1 * seen / vocabulary_size);
  const double total = seen + extra * vocabulary_size;
  std::vector<float> logs(counts.size());
  std::ranges::transform(counts, logs.begin(),
                         [&](double count) { return static_cast<float>(std::log((count + extra) / total)); });
  return logs;
}

}  // namespace levin::tasks
