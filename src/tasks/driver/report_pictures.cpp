#include "tasks/driver/report_pictures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/number_text.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/heads/estimate.hpp"

namespace levin::tasks {
namespace {

std::string cell_of(std::int64_t count) { return count > 0 ? std::to_string(count) : ""; }

}  // namespace

std::int64_t ConfusionCounts::count(int truth, int given) const {
  const auto found = counts_.find({truth, given});
  return found == counts_.end() ? 0 : found->second;
}

std::vector<ConfusionCounts::Pair> ConfusionCounts::pairs() const {
  std::vector<Pair> pairs;
  for (const auto& [classes, forth] : counts_) {
    const auto [first, second] = classes;
    const std::int64_t back = count(second, first);
    if (forth > back || (forth == back && first < second)) pairs.push_back({first, second, forth, back});
  }
  std::ranges::stable_sort(pairs, std::greater(), [](const Pair& pair) { return pair.forth + pair.back; });
  return pairs;
}

// Of many classes, the two of a pair become neighbours, so that their mistakes lie beside the diagonal.
std::vector<int> ConfusionCounts::classes_to_show() const {
  constexpr std::size_t kMostForAll = 20;
  constexpr std::size_t kMostOfMany = 12;
  std::vector<int> ids;
  if (names_.size() <= kMostForAll) {
    ids.resize(names_.size());
    std::iota(ids.begin(), ids.end(), 0);
    return ids;
  }
  for (const Pair& pair : pairs()) {
    std::vector more{pair.first, pair.second};
    std::erase_if(more, [&](int id) { return std::ranges::count(ids, id) > 0; });
    if (ids.size() + more.size() > kMostOfMany) break;
    ids.insert(ids.end(), more.begin(), more.end());
  }
  return ids;
}

ReportSection ConfusionCounts::section(std::string caption) const {
  constexpr std::size_t kRoomForNames = 90;
  const std::vector<int> ids = classes_to_show();
  const bool has_others = ids.size() < names_.size();
  std::size_t width = 0;
  for (const int id : ids) width += names_[id].size() + 2;
  const bool is_numbered = width > kRoomForNames;

  ReportSection section{.title = "Confusion matrix",
                        .text =
                            "The true labels are on the left, and the model's answers on top. Blue is right, "
                            "and orange is wrong. " +
                            std::move(caption),
                        .header = {""},
                        .shaded = true};
  if (has_others) section.text += fmt::format(" Only the {} most confused labels are shown.", ids.size());
  for (const int truth : ids) {
    const std::string number = std::to_string(section.header.size());
    section.header.push_back(is_numbered ? number : names_[truth]);
    std::vector<std::string> cells{(is_numbered ? number + ". " : "") + shortened(names_[truth])};
    std::int64_t others = 0;
    for (auto cell = counts_.lower_bound({truth, 0}); cell != counts_.end() && cell->first.first == truth;
         ++cell)
      others += cell->second;
    for (const int given : ids) {
      cells.push_back(cell_of(count(truth, given)));
      others -= count(truth, given);
    }
    if (has_others) cells.push_back(cell_of(others));
    section.rows.push_back(std::move(cells));
  }
  if (has_others) section.header.emplace_back("others");
  return section;
}

void ScoreBins::Bin::add(const Bin& other) {
  count += other.count;
  right += other.right;
  scores += other.scores;
}

void ScoreBins::add(double score, bool is_right) {
  if (std::isnan(score)) return;
  const auto bins = static_cast<double>(bins_.size());
  bins_[static_cast<std::size_t>(std::clamp(score * bins, 0.0, bins - 1))].add({1, is_right ? 1 : 0, score});
}

// A bin of a few answers says nothing, so it joins its neighbours.
std::vector<ScoreBins::Bin> ScoreBins::groups() const {
  constexpr std::int64_t kFewAnswers = 10;
  std::vector<Bin> groups;
  for (const Bin& bin : bins_) {
    if (bin.count == 0) continue;
    if (groups.empty() || groups.back().count >= kFewAnswers) groups.emplace_back();
    groups.back().add(bin);
  }
  if (groups.size() > 1 && groups.back().count < kFewAnswers) {
    groups[groups.size() - 2].add(groups.back());
    groups.pop_back();
  }
  return groups;
}

ReportSection ScoreBins::section(std::string_view noun, std::string_view nouns) const {
  constexpr double kLeastGap = 0.05;
  ReportSection section{.title = "Calibration",
                        .plot = {.x_title = "score", .y_title = "share that was right", .has_shares = true}};
  int too_high = 0;
  int too_low = 0;
  for (const auto& [count, right, scores] : groups()) {
    const double score = scores / static_cast<double>(count);
    const Estimate share = accuracy_estimate(static_cast<double>(right) / static_cast<double>(count), count);
    if (score > std::max(share.high, share.value + kLeastGap)) ++too_high;
    if (score < std::min(share.low, share.value - kLeastGap)) ++too_low;
    section.plot.points.push_back(
        {score,
         {share.value, std::pair(share.low, share.high),
          fmt::format("{} {} with a mean score of {:.2f}: {} right", format_count(count),
                      count == 1 ? noun : nouns, score, format_count(right))}});
  }
  const std::string all = counted(std::ssize(section.plot.points), "group");
  section.text = fmt::format(
      "If a score of 0.8 means right 8 times in 10, the points lie on the dashed line. "
      "Each is a group of {}, with its 95% interval. ",
      nouns);
  if (too_high + too_low == 0) section.text += "No group is clearly off the line.";
  if (too_high > 0) section.text += fmt::format("The scores are too high in {} of {}.", too_high, all);
  if (too_low > 0)
    section.text +=
        fmt::format("{}The scores are too low in {} of {}.", too_high > 0 ? " " : "", too_low, all);
  return section;
}

}  // namespace levin::tasks
