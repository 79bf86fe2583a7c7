#include "tasks/driver/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/checksum.hpp"
#include "core/fail.hpp"

namespace levin::tasks {
namespace {

/// The rows that have one hash.
struct Group {
  std::int64_t rows = 0;
  double target = 0;  ///< The least of theirs.
  bool is_seen = false;
  bool is_held = false;
};
using Stratum = std::vector<Group*>;

std::map<double, Stratum> by_stratum(std::map<std::uint64_t, Group>& groups, bool are_amounts,
                                     double fraction) {
  std::vector<double> sorted;
  sorted.reserve(groups.size());
  for (const auto& [hash, group] : groups) sorted.push_back(group.target);
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  const double bands = std::clamp(std::floor(fraction * count), 1.0, 10.0);
  std::map<double, Stratum> strata;
  for (auto& [hash, group] : groups) {
    const auto rank = static_cast<double>(std::ranges::lower_bound(sorted, group.target) - sorted.begin());
    strata[are_amounts ? std::floor(bands * rank / count) : group.target].push_back(&group);
  }
  return strata;
}

// Holds the first groups that fit in `wanted` rows. Both sides get some if there are two groups.
void hold(const Stratum& stratum, double wanted) {
  if (stratum.size() < 2) return;
  std::size_t held = 0;
  for (Group* group : stratum) {
    if (held + 1 == stratum.size() || static_cast<double>(group->rows) > wanted + 0.5) continue;
    group->is_held = true;
    wanted -= static_cast<double>(group->rows);
    ++held;
  }
  if (held == 0) std::ranges::min(stratum, {}, &Group::rows)->is_held = true;
}

// New rows are what the model has to learn from, so it keeps half of them.
void hold_unseen(Stratum stratum, double wanted) {
  if (std::erase_if(stratum, [](const Group* group) { return group->is_seen; }) > 0) {
    double unseen = 0;
    for (const Group* group : stratum) unseen += static_cast<double>(group->rows);
    wanted = std::min(wanted, unseen / 2);
  }
  hold(stratum, wanted);
}

}  // namespace

std::uint64_t hash_of(const Text& text, const Tokenizer& tokenizer) {
  std::vector<std::int32_t> ids = tokenizer.encode(text.first);
  if (text.second) {
    ids.push_back(tokenizer.special().sep);
    tokenizer.append(*text.second, ids);
  }
  return checksum(std::as_bytes(std::span(ids)));
}

std::vector<bool> rows_to_hold(std::span<const std::uint64_t> hashes, const Strata& strata, double fraction,
                               const std::vector<bool>& has_seen) {
  if (!(fraction > 0 && fraction < 1))
    refuse("`validation_fraction` must be between 0 and 1, not {}", fraction);
  std::map<std::uint64_t, Group> groups;
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    Group& group = groups[hashes[row]];
    const double target = strata.targets.empty() ? 0 : strata.targets[row];
    group.target = group.rows == 0 ? target : std::min(group.target, target);
    group.is_seen = group.is_seen || (!has_seen.empty() && has_seen[row]);
    ++group.rows;
  }
  for (const auto& [key, stratum] : by_stratum(groups, strata.are_amounts, fraction)) {
    // A stored run's split depends on how each of these two is rounded.
    double share = 0;
    for (const Group* group : stratum) share += fraction * static_cast<double>(group->rows);
    hold_unseen(stratum, strata.targets.empty() ? fraction * static_cast<double>(hashes.size()) : share);
  }
  std::vector<bool> is_held;
  is_held.reserve(hashes.size());
  for (const std::uint64_t hash : hashes) is_held.push_back(groups.at(hash).is_held);
  if (std::ranges::count(is_held, true) == 0 && std::ranges::count(has_seen, true) == 0)
    refuse("the file has too few different texts to hold some out; add rows, or use `validation`");
  return is_held;
}

}  // namespace levin::tasks
