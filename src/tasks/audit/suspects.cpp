#include "tasks/audit/suspects.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "tasks/audit/opinions.hpp"
#include "tasks/inference/seen_rows.hpp"
#include "tasks/tables/fields.hpp"

namespace levin::tasks {
namespace {

constexpr double kDoubtfulChance = 0.2;
constexpr double kRemoteDeviations = 3;

// A copy is certain but does little harm, so it comes after the doubtful labels and the outliers.
constexpr double kDuplicateScore = 0.5;

double outlier_score(double remoteness) { return kDuplicateScore + (1 - kRemoteDeviations / remoteness) / 4; }

// The chance that a row's labels are wrong, or for several that the most doubtful one is.
double doubt_of(const Opinion& opinion, bool is_multi_label) {
  double doubt = is_multi_label && !opinion.others.empty() ? opinion.others.front().chance : 0;
  for (const LabelChance& own : opinion.own) doubt = std::max(doubt, 1 - own.chance);
  return doubt;
}

// Whether the texts predict their labels better than the labels' `counts` alone do, by more than luck would.
bool is_telling(std::span<const Opinion> opinions, std::span<const double> counts, double texts) {
  constexpr double kLeastEvidence = 5;  // The logarithm of a likelihood ratio.
  constexpr double kFloor = 0.01;       // Bounds what one wrong label can cost.
  double evidence = 0;
  for (std::size_t row = 0; row < opinions.size(); ++row) {
    if (opinions[row].original != row) continue;
    for (const auto& [id, chance] : opinions[row].own)
      evidence += std::log((chance + kFloor) / (counts[id] / texts + kFloor));
  }
  return evidence > kLeastEvidence;
}

class SuspectFinder {
 public:
  SuspectFinder(const AuditTable& table, std::vector<Opinion> opinions)
      : table_(table),
        opinions_(std::move(opinions)),
        sums_(table.head.labels.size()),
        counts_(sums_.size()) {
    for (std::size_t row = 0; row < opinions_.size(); ++row) {
      const std::size_t original = opinions_[row].original;
      texts_ += original == row ? 1 : 0;
      if (table.rows[row].labels != table.rows[original].labels) dissenters_.try_emplace(original, row);
      for (const auto& [id, chance] : opinions_[row].own) {
        sums_[id] += original == row ? chance : 0;
        counts_[id] += original == row ? 1 : 0;
      }
    }
    can_judge_labels_ = is_telling(opinions_, counts_, texts_);
    for (const AuditRow& row : table.validation) validation_.try_emplace(row_hash(row.text), row.row);
  }

  void add_findings(std::size_t index, std::vector<Suspect>& suspects) const {
    const AuditRow& row = table_.rows[index];
    const Opinion& opinion = opinions_[index];
    const AuditRow& original = table_.rows[opinion.original];
    const auto add = [&](SuspectKind kind, double score, std::optional<std::int64_t> other = {}) -> Suspect& {
      return suspects.emplace_back(Suspect{row.row, row.line, kind, as_one_string(row.text),
                                           names_of(row.labels), std::nullopt, score, other});
    };
    const std::vector<int> suggested = suggestion(opinion);
    const double doubt = doubt_of(opinion, table_.is_multi_label);
    if (const auto dissenter = dissenters_.find(opinion.original); dissenter != dissenters_.end()) {
      const AuditRow& other = row.labels == original.labels ? table_.rows[dissenter->second] : original;
      add(SuspectKind::conflict, doubt, other.row).suggested =
          names_of(table_.is_multi_label ? suggested : std::vector{likeliest(opinion)});
    } else {
      if (can_judge_labels_ && suggested != row.labels)
        add(SuspectKind::label, doubt).suggested = names_of(suggested);
      if (opinion.original != index) add(SuspectKind::duplicate, kDuplicateScore, original.row);
    }
    if (opinion.remoteness > kRemoteDeviations) add(SuspectKind::outlier, outlier_score(opinion.remoteness));
    if (validation_.empty()) return;
    if (const auto found = validation_.find(row_hash(row.text)); found != validation_.end())
      add(SuspectKind::leak, 1, found->second);
  }

  bool can_judge_labels() const { return can_judge_labels_; }

 private:
  static int likeliest(const Opinion& opinion) {
    const LabelChance& own = opinion.own.front();
    return opinion.others.empty() || own.chance >= opinion.others.front().chance
               ? own.label
               : opinion.others.front().label;
  }

  // All rows of a rare or a hard label get low chances, so a doubtful one must also be low among its own.
  // Among several labels, many a right one is unlikely, so the text must also make it rarer than it is.
  bool is_doubtful(const LabelChance& own) const {
    const double others = counts_[own.label] - 1;
    if (own.chance >= kDoubtfulChance) return false;
    if (others < 1) return true;
    if (table_.is_multi_label && own.chance >= others / texts_) return false;
    return 2 * own.chance < (sums_[own.label] - own.chance) / others;
  }

  // The row's own labels, unless one is doubtful or plainly missing.
  std::vector<int> suggestion(const Opinion& opinion) const {
    const LabelChance rival = opinion.others.empty() ? LabelChance() : opinion.others.front();
    if (!table_.is_multi_label) {
      const LabelChance& own = opinion.own.front();
      return {is_doubtful(own) && rival.chance > 2 * own.chance ? rival.label : own.label};
    }
    std::set<int> labels;
    for (const LabelChance& own : opinion.own) {
      if (!is_doubtful(own)) {
        labels.insert(own.label);
      } else if (rival.chance > kDoubtfulChance) {
        labels.insert(rival.label);
      }
    }
    for (const auto& [id, chance] : opinion.others) {
      if (1 - chance < kDoubtfulChance) labels.insert(id);
    }
    return {labels.begin(), labels.end()};
  }

  std::vector<std::string> names_of(const std::vector<int>& ids) const {
    std::vector<std::string> names;
    names.reserve(ids.size());
    for (const int id : ids) names.push_back(table_.head.labels[id]);
    return names;
  }

  const AuditTable& table_;
  std::vector<Opinion> opinions_;
  double texts_ = 0;  // The rows that are no copies.
  bool can_judge_labels_ = false;
  std::vector<double> sums_;    // For each label, of the chances that its different texts give it,
  std::vector<double> counts_;  // and their number.
  // For an original row, its first copy with other labels.
  std::unordered_map<std::size_t, std::size_t> dissenters_;
  std::unordered_map<std::uint64_t, std::int64_t> validation_;  // The first row of each text.
};

std::string summary_of(const Audit& audit) {
  std::vector<std::string> parts;
  const auto add = [&](SuspectKind kind, const char* one, const char* several) {
    const auto count = std::ranges::count(audit.suspects, kind, &Suspect::kind);
    if (count > 0) parts.push_back(fmt::format("{} {}", count, count == 1 ? one : several));
  };
  add(SuspectKind::label, "has a doubtful label", "have doubtful labels");
  add(SuspectKind::conflict, "conflicts with another", "conflict with another");
  add(SuspectKind::duplicate, "is a duplicate", "are duplicates");
  add(SuspectKind::outlier, "is an outlier", "are outliers");
  add(SuspectKind::leak, "is in the validation file too", "are in the validation file too");
  if (parts.empty()) return fmt::format("None of the {} rows is suspect.", audit.rows);
  const std::string last = parts.back();
  parts.pop_back();
  return fmt::format("Of {} rows, {}{}{}.", audit.rows, fmt::join(parts, ", "), parts.empty() ? "" : " and ",
                     last);
}

}  // namespace

Audit find_suspects(const AuditTable& table, const AuditEncoder& encoder) {
  const SuspectFinder finder(table, opinions_of(table, encoder));
  Audit audit{.rows = std::ssize(table.rows),
              .is_multi_label = table.is_multi_label,
              .value_labels = table.head.value_labels};
  if (!table.head.label_separator.empty()) audit.label_separator = table.head.label_separator;
  if (!finder.can_judge_labels())
    audit.warnings.emplace_back(
        "the texts say too little of their labels for wrong ones to be found; more rows may help");
  for (std::size_t row = 0; row < table.rows.size(); ++row) finder.add_findings(row, audit.suspects);
  std::ranges::stable_sort(audit.suspects, std::greater(), &Suspect::score);
  audit.summary = summary_of(audit);
  return audit;
}

}  // namespace levin::tasks
