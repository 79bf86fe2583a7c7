#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace levin::tasks {

/// Throws `InputError` unless it is between 0 and 1.
void expect_validation_fraction(double fraction);

/// Which groups of rows to hold out, by their sizes: the first that fit in `wanted` rows. Both sides get some
/// if there are two groups.
std::vector<bool> groups_to_hold(std::span<const std::int64_t> sizes, double wanted);

}  // namespace levin::tasks
