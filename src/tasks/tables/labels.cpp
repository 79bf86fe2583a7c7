#include "tasks/tables/labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/cells.hpp"
#include "formats/table_layout.hpp"
#include "tasks/tables/label_lists.hpp"

namespace levin::tasks {
namespace {

constexpr auto kPlaceholders =
    std::to_array<std::string_view>({"na", "n/a", "#n/a", "nan", "null", "\\n", "-", "?"});

bool is_number(const std::string& name) { return formats::parse_number(name).has_value(); }

// Labelling tools put even a single label in a list.
std::string name_in(std::string_view cell) {
  const auto items = list_items(cell);
  return std::string(formats::trimmed(items && items->size() == 1 ? items->front() : cell));
}

// Such as "bug,ui" beside "bug".
template <class Classes>
bool joins_classes(const std::string& key, const Classes& classes) {
  return !is_number(key) && std::ranges::any_of(std::string_view(",;|#"), [&](char separator) {
    const formats::Cells parts = formats::split_plainly(key, separator);
    const auto is_class = [&](const std::string& part) { return classes.contains(label_key(part)); };
    return parts.size() > 1 && std::ranges::any_of(parts, is_class);
  });
}

}  // namespace

std::string label_key(std::string_view cell) {
  std::string key = formats::folded(name_in(cell));
  if (key.starts_with("\u2212")) key.replace(0, std::string_view("\u2212").size(), "-");
  if (!is_number(key)) return key;
  std::ranges::replace(key, ',', '.');
  if (key.ends_with(".0") || key.ends_with(".00")) key.erase(key.rfind('.'));
  return key;
}

bool is_placeholder(std::string_view cell) {
  constexpr std::size_t kLongest = 16;
  return cell.size() <= kLongest && std::ranges::count(kPlaceholders, formats::folded(cell)) > 0;
}

Labels::Labels(std::vector<std::string> names) : names_(std::move(names)) {
  for (int id = 0; id < std::ssize(names_); ++id) {
    const std::string key = label_key(names_[id]);
    const int first = ids_.emplace(key, id).first->second;
    if (name_in(names_[first]) != name_in(names_[id])) {
      for (const int twin : {first, id}) twin_ids_.emplace(name_in(names_[twin]), twin);
    }
    if (const auto value = formats::parse_number(key)) ids_by_value_[*value].push_back(id);
    const std::size_t start = std::min(key.find_first_of("0123456789"), key.size());
    const std::string digits = key.substr(start, key.find_first_not_of("0123456789", start) - start);
    const bool starts_word = start == 0 || key[start - 1] == ' ';
    if (is_number(key) || (starts_word && !digits.empty() && digits != std::to_string(id)))
      may_go_by_id_ = false;
  }
}

Labels Labels::found_in(const std::map<std::string, std::int64_t>& counts_by_cell,
                        std::vector<std::string>& warnings, const std::vector<std::string>& declared) {
  const std::map<std::string, int> twins = Labels(declared).twin_ids_;
  std::map<std::string, std::map<std::string, std::int64_t>> spellings;
  for (const auto& [cell, count] : counts_by_cell) {
    const std::string name = name_in(cell);
    spellings[twins.contains(name) ? label_key(cell) + '\0' + name : label_key(cell)][name] += count;
  }

  std::vector<std::string> names;
  std::vector<std::string> merged;
  std::vector<std::string> joined;
  for (const auto& [key, counts] : spellings) {
    const auto commonest =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    names.push_back(commonest->first);
    if (joins_classes(key, spellings)) joined.push_back(names.back());
    if (counts.size() > 1) merged.push_back(names.back());
    if (key.ends_with('.') && spellings.contains(key.substr(0, key.size() - 1))) {
      warnings.push_back(fmt::format(
          "\"{}\" is taken as a class of its own, beside the same without a full stop", names.back()));
    }
    // A class may truly be called so, hence only a warning.
    if (is_placeholder(key)) {
      warnings.push_back(
          fmt::format("\"{}\" is taken as a class; leave the cell blank if it means no label", names.back()));
    }
  }
  if (!merged.empty())
    warnings.push_back("Spellings that differ only in form were merged into " + quoted_list(merged));
  if (!joined.empty()) {
    warnings.push_back(
        fmt::format("each of {} is taken as one class. If they are several labels for a row, that is the "
                    "task multi-label",
                    quoted_list(joined)));
  }
  const auto value_of = [](const std::string& name) { return formats::parse_number(label_key(name)); };
  if (std::ranges::all_of(names, [&](const std::string& name) { return value_of(name).has_value(); }))
    std::ranges::stable_sort(names, {}, value_of);
  Labels labels(std::move(names));
  std::vector<std::string> equal;
  for (const auto& [value, ids] : labels.ids_by_value_) {
    for (std::size_t i = 0; ids.size() > 1 && i < ids.size(); ++i) equal.push_back(labels.names_[ids[i]]);
  }
  if (!equal.empty())
    warnings.push_back("Numbers that are equal but spelled apart are taken as classes of their own: " +
                       quoted_list(equal));
  return labels;
}

Labels Labels::ordered_as(const std::vector<std::string>& order) const {
  const Labels wanted(order);
  std::vector<std::string> names = names_;
  // A label without rows keeps its place, or the ids after it would shift.
  std::set<std::optional<int>> present;
  for (const std::string& name : names_) present.insert(wanted.find(name));
  if (!present.contains(std::nullopt)) {
    for (int id = 0; id < std::ssize(order); ++id) {
      if (!present.contains(id) && wanted.find(order[id]) == id) names.push_back(order[id]);
    }
  }
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    return wanted.find(name).value_or(static_cast<int>(order.size()));
  });
  return Labels(std::move(names));
}

std::optional<int> Labels::find(std::string_view cell) const {
  if (!twin_ids_.empty()) {
    if (const auto twin = twin_ids_.find(name_in(cell)); twin != twin_ids_.end()) return twin->second;
  }
  const std::string key = label_key(cell);
  if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
  const auto value = formats::parse_number(key);
  const auto equal = value ? ids_by_value_.find(*value) : ids_by_value_.end();
  if (equal == ids_by_value_.end() || equal->second.size() > 1) return std::nullopt;
  return equal->second.front();
}

std::optional<int> Labels::find_by_id(std::string_view cell) const {
  const std::string key = label_key(cell);
  const double id = formats::parse_number(key).value_or(-1);
  if (!may_go_by_id_ || id < 0 || id >= static_cast<double>(names_.size())) return std::nullopt;
  return key == std::to_string(static_cast<int>(id)) ? std::optional(static_cast<int>(id)) : std::nullopt;
}

void ValueLabels::add(std::string_view label, std::string_view json) {
  if (json.starts_with('"')) return;
  std::string name = name_in(label);
  const bool is_quoted = json.find('"' + name + '"') != std::string_view::npos;
  if (!is_quoted && (name == "true" || name == "false" || is_number(name))) found_.insert(std::move(name));
}

std::vector<std::string> ValueLabels::among(const Labels& labels) const {
  std::vector<std::string> values = labels.names();
  std::erase_if(values, [&](const std::string& name) { return !found_.contains(name); });
  return values;
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 20;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), kShown); ++i) {
    text += fmt::format("{}\"{:.60}\"", i == 0 ? "" : ", ", names[i]);
  }
  return names.size() > kShown ? fmt::format("{} and {} more", text, names.size() - kShown) : text;
}

}  // namespace levin::tasks
