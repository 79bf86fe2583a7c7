#include "tasks/tagging/tag_scheme.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "formats/cells.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tagging/tags.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;

constexpr auto kOutsideNames =
    std::to_array<std::string_view>({"", "_", "0", "other", "others", "oth", "out", "outside", "none", "nil",
                                     "no", "non-entity", "nonentity"});

// From Universal Dependencies and the Penn Treebank.
constexpr auto kPartsOfSpeech = std::to_array<std::string_view>(
    {"noun", "verb", "adj", "adv", "propn", "pron", "adp", "nn", "nns", "nnp", "vb", "vbd", "vbz", "jj"});

bool is_usual_outside(const std::string& name) {
  return is_placeholder(name) || std::ranges::count(kOutsideNames, label_key(name)) > 0;
}

bool is_tag_id(const std::string& name) {
  const std::optional<double> number = formats::parse_number(name);
  return number && *number >= 0 && std::floor(*number) == *number;
}

bool has_prefix(const std::string& name) { return parse_tag(name).has_prefix || name == "B" || name == "I"; }

std::vector<std::size_t> counts_of(const TagUses& uses) {
  std::vector<std::size_t> counts(uses.names.size());
  for (const std::vector<std::size_t>& sentence : uses.sentences) {
    for (const std::size_t id : sentence) ++counts[id];
  }
  return counts;
}

// Most words are outside any entity, while no part of speech has half of them. So the outside tag is one with
// a usual name and a fair share of the words, or else the one that most words have.
std::optional<std::size_t> outside_of(const TagUses& uses, const Labels& trained) {
  const Cells& names = uses.names;
  const auto is_part_of_speech = [](const std::string& name) {
    return std::ranges::count(kPartsOfSpeech, formats::folded(name)) > 0;
  };
  const bool has_prefixes =
      std::ranges::any_of(names, [](const auto& name) { return parse_tag(name).has_prefix; });
  if (!has_prefixes && (uses.are_parts_of_speech || std::ranges::any_of(names, is_part_of_speech)))
    return std::nullopt;

  const std::vector<std::size_t> counts = counts_of(uses);
  const std::size_t words = std::reduce(counts.begin(), counts.end());
  std::vector<std::size_t> candidates;
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (!has_prefix(names[id]) && !trained.find(names[id])) candidates.push_back(id);
  }
  std::ranges::stable_sort(candidates, std::greater(), [&](std::size_t id) { return counts[id]; });
  if (candidates.empty()) return std::nullopt;
  const std::size_t commonest = candidates.front();
  const bool is_plainly_commonest =
      std::ranges::count_if(counts, [&](std::size_t count) { return count >= counts[commonest]; }) == 1;
  if (std::ranges::all_of(names, is_tag_id)) {
    const std::size_t parts = label_key(names[commonest]) == "0" ? 3 : 2;
    return is_plainly_commonest && parts * counts[commonest] > words ? std::optional(commonest)
                                                                     : std::nullopt;
  }
  for (const std::size_t id : candidates) {
    if (is_usual_outside(names[id]) && (has_prefixes || 5 * counts[id] >= words)) return id;
  }
  // Beside prefixes, or beside the model's own kinds, one tag is the odd one out.
  const bool is_odd = candidates.size() == 1 && is_plainly_commonest;
  return names.size() > 1 && (is_odd || 2 * counts[commonest] > words) ? std::optional(commonest)
                                                                       : std::nullopt;
}

// An I- tag shows by nearly always following its B- tag, whose number then names the kind. Without any such
// tag, a run of one number is an entity. Nothing, if the numbers follow each other in another way, as in
// BIOES.
std::optional<Cells> names_of_numbers(const TagUses& uses, std::size_t outside, const Labels& trained) {
  // For each tag, the times that it follows each other one. A sentence starts outside.
  std::vector<std::map<std::size_t, std::size_t>> after(uses.names.size());
  for (const std::vector<std::size_t>& sentence : uses.sentences) {
    std::size_t before = outside;
    for (const std::size_t id : sentence) {
      if (id != before) ++after[id][before];
      before = id;
    }
  }
  std::map<std::size_t, std::size_t> beginnings;  // Of the tags that go on with an entity.
  for (std::size_t id = 0; id < after.size(); ++id) {
    std::size_t total = 0;
    for (const auto& [before, count] : after[id]) total += count;
    if (id == outside || trained.find(uses.names[id]) || 10 * after[id][outside] >= total) continue;
    const auto [usual, count] =
        *std::ranges::max_element(after[id], {}, [](const auto& entry) { return entry.second; });
    if (10 * count < 9 * total) return std::nullopt;
    beginnings[id] = usual;
  }
  Cells names;
  for (const std::string& name : uses.names)
    names.push_back((beginnings.empty() ? "I-" : "B-") + label_key(name));
  std::vector<bool> goes_on(names.size());
  for (const auto& [id, beginning] : beginnings) {
    if (beginnings.contains(beginning) || goes_on[beginning]) return std::nullopt;
    goes_on[beginning] = true;
    names[id] = "I-" + label_key(uses.names[beginning]);
  }
  names[outside] = "O";
  return names;
}

// By the names that the user gave in the order of their ids, or else by how the numbers are used.
std::optional<Cells> names_of_ids(const TagUses& uses, const Source& source) {
  const Cells& order = source.format.label_order;
  Cells names;
  for (const std::string& name : uses.names) {
    const double id = formats::parse_number(name).value_or(0);
    if (id < static_cast<double>(order.size())) names.push_back(order[static_cast<std::size_t>(id)]);
  }
  if (!order.empty()) return names.size() == uses.names.size() ? std::optional(names) : std::nullopt;
  // Another data set's numbers say nothing of a model's names.
  if (!std::ranges::all_of(source.trained.labels, is_tag_id)) return std::nullopt;
  if (uses.are_parts_of_speech) {
    for (const std::string& name : uses.names) names.push_back("S-" + label_key(name));
    return names;
  }
  const Labels trained(source.trained.labels);
  const std::optional<std::size_t> outside = outside_of(uses, trained);
  return outside ? names_of_numbers(uses, *outside, trained) : std::nullopt;
}

}  // namespace

std::vector<std::string> standard_names(const TagUses& uses, const Source& source) {
  const auto is_o = [](const std::string& name) { return parse_tag(name).place == Tag::Place::outside; };
  if (source.guess == Guessing::first_rows || std::ranges::any_of(uses.names, is_o)) return uses.names;
  if (std::ranges::all_of(uses.names, is_tag_id)) return names_of_ids(uses, source).value_or(uses.names);
  Cells names = uses.names;
  if (const auto outside = outside_of(uses, Labels(source.trained.labels))) {
    const std::string key = label_key(names[*outside]);
    std::ranges::replace_if(
        names, [&](const std::string& name) { return label_key(name) == key; }, "O");
  }
  return names;
}

}  // namespace levin::tasks
