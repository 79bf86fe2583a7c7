#include "tasks/driver/held_out.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace levin::tasks {

void expect_validation_fraction(double fraction) {
  if (!(fraction > 0 && fraction < 1))
    refuse("`validation_fraction` must be between 0 and 1, not {}", fraction);
}

std::vector<bool> groups_to_hold(std::span<const std::int64_t> sizes, double wanted) {
  std::vector<bool> is_held(sizes.size());
  if (sizes.size() < 2) return is_held;
  std::size_t held = 0;
  for (std::size_t group = 0; group < sizes.size() && held + 1 < sizes.size(); ++group) {
    if (static_cast<double>(sizes[group]) > wanted + 0.5) continue;
    is_held[group] = true;
    wanted -= static_cast<double>(sizes[group]);
    ++held;
  }
  if (held == 0) is_held[std::ranges::min_element(sizes) - sizes.begin()] = true;
  return is_held;
}

}  // namespace levin::tasks
