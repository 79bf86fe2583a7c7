#include "formats/splits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>

#include "core/fail.hpp"
#include "core/listing.hpp"

namespace levin::formats {
namespace {

// In a path, digits and any other marks part words too, as does a change of script.
Cells words_of_path(std::string_view path) {
  std::string spaced;
  bool follows_ascii = true;
  for (const char c : path) {
    const bool is_capital = c >= 'A' && c <= 'Z';
    const bool is_ascii = (c & 0x80) == 0;
    if (is_capital && !follows_ascii) spaced += ' ';
    spaced += is_capital || (c >= 'a' && c <= 'z') || !is_ascii ? c : ' ';
    follows_ascii = is_ascii;
  }
  return words_of_name(spaced);
}

// Empty for a word that names none.
std::string split_of_word(std::string_view word) {
  static const std::map<std::string_view, std::string> splits{
      {"train", "train"},      {"training", "train"}, {"validation", "validation"},
      {"valid", "validation"}, {"val", "validation"}, {"dev", "validation"},
      {"test", "test"},        {"testing", "test"},   {"testa", "validation"},
      {"testb", "test"},       {"eval", "test"},      {"evaluation", "test"},
      {"holdout", "test"},     {"heldout", "test"}};
  for (const std::string_view ending : {"set", "data"}) {
    if (word.ends_with(ending)) word.remove_suffix(ending.size());
  }
  const auto found = splits.find(word);
  return found == splits.end() ? "" : found->second;
}

Cells splits_among_words(std::string_view name) {
  Cells splits = words_of_path(name);
  std::ranges::transform(splits, splits.begin(), split_of_word);
  std::erase(splits, "");
  return splits;
}

// A shard's split keeps its whole name, since "train_sft" and "train_gen" are two.
std::optional<std::string> split_of_shard(std::string_view path) {
  const std::string name(path.substr(path.rfind('/') + 1));
  if (!matches_glob("*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*", name)) return std::nullopt;
  const std::string stem = name.substr(0, name.rfind('-', name.rfind("-of-") - 1));
  return stem == "data" ? std::nullopt : std::optional(stem);
}

}  // namespace

Cells splits_of(const Cells& names) {
  std::vector<Cells> found;
  std::ranges::transform(names, std::back_inserter(found), splits_among_words);
  for (const char* split : {"train", "validation", "test"}) {
    const auto has_it = [&](const Cells& own) { return std::ranges::count(own, split) > 0; };
    while (!found.empty() && std::ranges::all_of(found, has_it)) {
      for (Cells& own : found) own.erase(std::ranges::find(own, split));
    }
  }
  Cells splits;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<std::string> shard = split_of_shard(names[i]);
    const bool folder_tells = !found[i].empty() && shard && splits_among_words(*shard).empty();
    splits.push_back(shard && !folder_tells ? *shard : found[i].empty() ? "" : found[i].front());
  }
  return splits;
}

bool is_plain_split(std::string_view name) {
  const Cells words = words_of_path(name.substr(0, name.find('.')));
  return split_of_shard(name) || (words.size() == 1 && !split_of_word(words.front()).empty());
}

std::size_t choose_split(const Cells& splits, DataSplit wanted, std::string_view advice) {
  static const std::map<DataSplit, Cells> preferences{{DataSplit::unknown, {}},
                                                      {DataSplit::train, {"train"}},
                                                      {DataSplit::validation, {"validation", "test"}},
                                                      {DataSplit::test, {"test", "validation"}}};
  for (const std::string& split : preferences.at(wanted)) {
    if (std::ranges::count(splits, split) == 1) return std::ranges::find(splits, split) - splits.begin();
    const auto is_one = [&](const std::string& own) { return splits_among_words(own) == Cells{split}; };
    const auto count = std::ranges::count_if(splits, is_one);
    if (count == 1) return std::ranges::find_if(splits, is_one) - splits.begin();
    if (count > 1) break;
  }
  refuse("it has the splits \"{:.60}\"; {}", fmt::join(splits, "\", \""), advice);
}

}  // namespace levin::formats
