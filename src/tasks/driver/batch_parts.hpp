#pragma once

#include <cstdint>
#include <vector>

namespace levin::tasks {

/// The fewest parts (`UpdateOptions::accumulate`) that bound the memory of a step on rows with these
/// `lengths`, in tokens. A usual part then has no more tokens than a whole batch of rows of `kDefaultLength`,
/// and the longest rows together have at most three times as many.
int parts_for_rows(std::vector<std::int64_t> lengths, std::int64_t batch_size);

}  // namespace levin::tasks
